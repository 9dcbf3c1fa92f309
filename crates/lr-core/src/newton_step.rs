//! The input of a duality gap.

/// A Newton step for `F`, from which a [`DualityGap`](crate::DualityGap) makes a dual point.
#[derive(Debug, Clone, PartialEq)]
pub struct NewtonStep {
    /// The change in every coefficient.
    pub step: Vec<f64>,
    /// The sorted coefficients whose optimality conditions the step solves. It includes each
    /// unpenalized coefficient that is inside its bounds and is not aliased.
    pub active_set: Vec<usize>,
    /// The Hessian of the smooth part on `active_set`, as a full matrix.
    pub hessian: Vec<f64>,
    /// The sorted unpenalized coefficients that are not [independent](crate::LinearStructure::find_independent).
    pub aliased: Vec<usize>,
}
