//! Class resampling and the bootstrap, as weights on the rows rather than copies of them.

use std::str::FromStr;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::Deserialize;

/// A way to give every class the same number of rows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Resample {
    /// As many as the smallest has.
    Under,
    /// As many as the largest has.
    Over,
}

impl FromStr for Resample {
    type Err = lr_core::Error;

    fn from_str(name: &str) -> lr_core::Result<Self> {
        match name {
            "under" => Ok(Self::Under),
            "over" => Ok(Self::Over),
            _ => Err(lr_core::Error::Invalid(format!("resampling is under or over, not {name:?}"))),
        }
    }
}

/// Which rows each member of an [`Ensemble`](crate::Ensemble) sees. By default there is one, and it sees them all.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sampling {
    /// The intercepts are corrected for it, so that probabilities stay true.
    pub resample: Option<Resample>,
    /// This many members, each fitted to rows drawn with replacement within each class.
    pub bags: Option<usize>,
    /// Seeds the draws.
    pub seed: u64,
}

impl Sampling {
    /// Each row's weight times the number of times that it is drawn.
    pub(crate) fn draw(
        self,
        by_class: &mut [Vec<usize>],
        weights: &[f64],
        member: u64,
    ) -> Vec<f64> {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed.rotate_left(32) ^ member);
        let sizes = by_class.iter().map(Vec::len).filter(|&size| size > 0);
        let target_count = self
            .resample
            .and_then(|method| if method == Resample::Under { sizes.min() } else { sizes.max() });
        let mut sample_weights = vec![0.0; weights.len()];
        for rows in by_class.iter_mut().filter(|rows| !rows.is_empty()) {
            rows.shuffle(&mut random);
            for draw_index in 0..target_count.unwrap_or(rows.len()) {
                let row = match self.bags {
                    Some(_) => rows.choose(&mut random).copied().unwrap_or(rows[0]),
                    None => rows[draw_index % rows.len()],
                };
                sample_weights[row] += weights[row];
            }
        }
        sample_weights
    }
}
