//! The settings that a fit leaves for the columns that an update adds: buckets for new levels, and higher LIBSVM indices.

use lr_features::{ColumnOverride, FittedTransformer, names_feature};
use lr_model::ColumnRegularization;

use crate::config::Recipe;
use crate::model::input_schema::InputSchema;

/// Returns the bounds and the penalty factor that `recipe` gives to new columns: one entry per
/// feature of a table, or one in all for LIBSVM. The list is empty if all are the default.
pub(crate) fn resolve_new_columns(
    input: &InputSchema,
    recipe: &Recipe,
) -> Vec<ColumnRegularization> {
    let default = ColumnRegularization::default();
    let resolve = |feature_name: Option<&str>, scale: f64| {
        let find_value = |settings: &[ColumnOverride], default_value: f64| {
            let setting = settings.iter().rfind(|(name, _)| {
                name.as_ref().is_none_or(|name| {
                    feature_name.is_some_and(|feature_name| names_feature(name, feature_name))
                })
            });
            setting.map_or(default_value, |(_, value)| *value)
        };
        let settings = ColumnRegularization {
            bounds: (
                scale * find_value(&recipe.lower, default.bounds.0),
                scale * find_value(&recipe.upper, default.bounds.1),
            ),
            penalty_factor: find_value(&recipe.penalty_factors, default.penalty_factor),
        };
        // The fit has not checked a setting that others override for every existing term.
        settings.validate().map_or(default, |()| settings)
    };
    let resolve_feature = |feature: &FittedTransformer| match feature {
        // The bounds of bins are on their steps, and their only new level is a missing value.
        FittedTransformer::OneHot(category) if category.is_cumulative() => {
            ColumnRegularization { bounds: default.bounds, ..resolve(Some(&feature.name()), 1.0) }
        }
        FittedTransformer::OneHot(_) => resolve(Some(&feature.name()), 1.0),
        FittedTransformer::Interaction(interaction) => {
            let scale = interaction.numbers().map(|number| number.standardizer.scale).product();
            resolve(Some(&feature.name()), scale)
        }
        _ => default,
    };
    let new_columns = match input {
        InputSchema::Table(table) => table.features.iter().map(resolve_feature).collect(),
        InputSchema::Libsvm { .. } => vec![resolve(None, 1.0)],
    };
    if new_columns.iter().all(|settings| *settings == default) { Vec::new() } else { new_columns }
}
