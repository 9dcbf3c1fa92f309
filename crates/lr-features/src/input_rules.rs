//! How a model reads single values, for the interfaces that do not go through a table reader.

use foldhash::HashMap;
use lr_data::{Conventions, ValueRules, ValueType};

/// Stands for a null where a level must be a string. An empty string does too, unless it is a level.
pub const NULL_LEVEL: &str = "␀";

/// A model's rules for missing values and padding, and the declared types of its input columns.
#[derive(Debug, Clone, Default)]
pub struct InputRules {
    conventions: Conventions,
    value_rules: ValueRules,
    missing_strings: Vec<String>,
    column_types: HashMap<String, ValueType>,
}

impl InputRules {
    /// From what the model stored of its training data. `column_types` may be empty.
    pub fn new(
        conventions: &Conventions,
        value_rules: ValueRules,
        column_types: &[(String, ValueType)],
    ) -> Self {
        let missing_strings = match value_rules {
            ValueRules::Typed => conventions.missing.clone(),
            ValueRules::Text | ValueRules::Untyped => {
                conventions.list_missing_values().map(String::from).collect()
            }
        };
        Self {
            conventions: conventions.clone(),
            value_rules,
            missing_strings,
            column_types: column_types.iter().cloned().collect(),
        }
    }

    /// Whether padding around a string is ignored.
    pub fn trims_strings(&self) -> bool {
        self.value_rules != ValueRules::Typed
    }

    /// The strings that are missing values in any column.
    pub fn missing_strings(&self) -> &[String] {
        &self.missing_strings
    }

    /// Returns the declared type of `column` in training, or [`ValueType::Text`] if it had none.
    pub fn get_column_type(&self, column: &str) -> &ValueType {
        self.column_types.get(column).unwrap_or(&ValueType::Text)
    }

    /// Returns the numbers that are missing values in `column`.
    pub fn list_missing_numbers(&self, column: &str) -> Vec<f64> {
        let listed = self.conventions.list_missing_numbers();
        match self.get_column_type(column) {
            ValueType::Boolean => Vec::new(),
            // A float32 column holds the nearest float32.
            ValueType::Float => {
                let values = listed.flat_map(|value| [value, f64::from(value as f32)]);
                let mut values = Vec::from_iter(values.filter(|value| value.is_finite()));
                values.dedup();
                values
            }
            _ => listed.collect(),
        }
    }

    /// Returns a cell of `column` as a table reader would, or `None` if it is a missing value.
    pub fn parse_level<'a>(&self, column: &str, text: &'a str) -> Option<&'a str> {
        let text = if self.trims_strings() { text.trim() } else { text };
        let is_missing = match (self.get_column_type(column), text.parse::<f64>()) {
            (ValueType::Boolean, _) => text.is_empty(),
            (ValueType::Float, Ok(value)) => {
                value.is_nan() || self.list_missing_numbers(column).contains(&value)
            }
            _ => {
                self.missing_strings.iter().any(|missing| missing == text)
                    || self.value_rules != ValueRules::Untyped
                        && self.conventions.is_missing_by_value(text)
            }
        };
        (!is_missing).then_some(text)
    }
}
