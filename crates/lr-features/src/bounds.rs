//! Coding categories so that a bound on a coefficient means what a user expects.
//!
//! A bound on a binned column applies to the steps between its bins. A bound that names a category
//! applies to each level's difference from a reference level, since without one the intercept
//! would absorb it.

use crate::options::FeatureOptions;
use crate::transformer::Transformer;
use crate::transformers::OneHotEncoder;

/// Whether a setting's name refers to the transformer `feature_name`.
pub fn names_feature(setting_name: &str, feature_name: &str) -> bool {
    setting_name.trim().to_lowercase() == feature_name.to_lowercase()
}

/// Whether the last lower or upper bound whose name satisfies `applies` is finite.
fn has_finite_bound(options: &FeatureOptions, applies: impl Fn(Option<&str>) -> bool) -> bool {
    options.bounds.iter().any(|settings| {
        let last = settings.iter().rfind(|(name, _)| applies(name.as_deref()));
        last.is_some_and(|(_, bound)| bound.is_finite())
    })
}

/// Codes `category` so that box constraints on its coefficients have the meaning above.
pub fn apply_bound_coding(
    category: &mut OneHotEncoder,
    options: &FeatureOptions,
    has_stated_reference: bool,
) {
    let column = category.name();
    let is_column = |name: &str| names_feature(name, &column);
    if category.edges().is_some() && has_finite_bound(options, |name| name.is_none_or(is_column)) {
        return category.use_step_coding(has_stated_reference, options.center);
    }
    // Without an intercept, each level's coefficient is identified as it stands.
    if has_stated_reference || !options.center || options.bounds.iter().all(Vec::is_empty) {
        return;
    }
    let is_bounded_term = |term: &str| has_finite_bound(options, |name| name == Some(term));
    if has_finite_bound(options, |name| name.is_some_and(is_column))
        || (0..category.level_count()).any(|index| is_bounded_term(&category.format_level(index)))
    {
        category.choose_reference(|term| !is_bounded_term(term));
    }
}
