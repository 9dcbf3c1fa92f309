//! The storage precisions.

/// `f32` or `f64`. Arithmetic is in `f64` either way.
pub trait Float: Copy + Default + Send + Sync + 'static {
    /// Converts exactly to `f64`.
    fn widen(self) -> f64;

    /// Rounds `value` to this precision.
    fn narrow(value: f64) -> Self;
}

macro_rules! impl_float {
    ($type:ty) => {
        impl Float for $type {
            #[inline(always)]
            fn widen(self) -> f64 {
                f64::from(self)
            }

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as $type
            }
        }
    };
}
impl_float!(f32);
impl_float!(f64);
