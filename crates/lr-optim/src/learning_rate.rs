//! The learning rate that users can set.

use lr_core::{Error, Result};

pub fn check_learning_rate(rate: Option<f64>) -> Result<()> {
    match rate.filter(|rate| !(*rate > 0.0 && rate.is_finite())) {
        Some(rate) => {
            Err(Error::Invalid(format!("the learning rate must be above zero, not {rate}")))
        }
        None => Ok(()),
    }
}
