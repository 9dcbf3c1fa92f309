//! Serde for numbers that may be infinite, which JSON cannot hold: they become `"inf"` and `"-inf"`.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Number(#[serde(with = "self")] f64);

/// Writes a number, or a string if the format is text and `value` is not finite.
pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    if !value.is_finite() && serializer.is_human_readable() {
        serializer.collect_str(value)
    } else {
        serializer.serialize_f64(*value)
    }
}

/// Reverses [`serialize`], but rejects the string for NaN.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    deserialize_number(deserializer, false)
}

fn deserialize_number<'de, D: Deserializer<'de>>(
    deserializer: D,
    allows_nan: bool,
) -> Result<f64, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a number")]
    enum Representation {
        Number(f64),
        Text(String),
    }
    if !deserializer.is_human_readable() {
        return f64::deserialize(deserializer);
    }
    match Representation::deserialize(deserializer)? {
        Representation::Number(value) => Ok(value),
        Representation::Text(text) if text == "inf" => Ok(f64::INFINITY),
        Representation::Text(text) if text == "-inf" => Ok(f64::NEG_INFINITY),
        Representation::Text(text) if text == "NaN" && allows_nan => Ok(f64::NAN),
        Representation::Text(text) => Err(de::Error::custom(format!("{text:?} is not a number"))),
    }
}

/// The same for a number that may be NaN.
#[allow(missing_docs)]
pub mod or_nan {
    pub use super::serialize;
    use super::*;

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
        deserialize_number(deserializer, true)
    }
}

/// The same for a list of numbers.
#[allow(missing_docs)]
pub mod list {
    use super::*;

    /// Writes a number, or a string if the format is text and `value` is not finite.
    pub fn serialize<S: Serializer>(values: &[f64], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(values.iter().map(|&value| Number(value)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<f64>, D::Error> {
        Ok(Vec::<Number>::deserialize(deserializer)?.into_iter().map(|number| number.0).collect())
    }
}

/// The same for a pair of numbers.
#[allow(missing_docs)]
pub mod pair {
    use super::*;

    pub fn serialize<S: Serializer>(pair: &(f64, f64), serializer: S) -> Result<S::Ok, S::Error> {
        (Number(pair.0), Number(pair.1)).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<(f64, f64), D::Error> {
        <(Number, Number)>::deserialize(deserializer).map(|(first, second)| (first.0, second.0))
    }
}

/// The same for a list of pairs.
#[allow(missing_docs)]
pub mod pairs {
    use super::*;

    #[derive(Serialize, Deserialize)]
    #[serde(transparent)]
    struct Pair(#[serde(with = "pair")] (f64, f64));

    pub fn serialize<S: Serializer>(
        pairs: &[(f64, f64)],
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(pairs.iter().copied().map(Pair))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Vec<(f64, f64)>, D::Error> {
        Ok(Vec::<Pair>::deserialize(deserializer)?.into_iter().map(|pair| pair.0).collect())
    }
}
