//! The tf-idf of free text.

use foldhash::HashMap;
use lr_data::{Error, Table};
use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use crate::binding::{BoundTransformer, Lookup};
use crate::fit_context::FitContext;
use crate::limits::check_size;
use crate::normalize::case_fold;
use crate::transformer::{Cache, OutputColumn, Transformer};

/// The most words in an n-gram.
pub const MAX_NGRAM_LENGTH: usize = 8;
/// An inverse document frequency is from 1 to `1 + ln(f64::MAX)`, apart from rounding.
const IDF_RANGE: std::ops::RangeInclusive<f64> = 0.999..=711.0;

/// The tf-idf of a text's words and runs of words: each one's count times its inverse document frequency, with the row
/// scaled to a length of one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TfidfVectorizer {
    #[serde(rename = "column")]
    column: String,
    #[serde(rename = "ngrams")]
    ngrams: usize,
    /// Each term and its inverse document frequency, `1 + ln((1 + rows) / (1 + rows that have it))`.
    #[serde(rename = "vocabulary")]
    vocabulary: Vec<(String, f64)>,
    #[serde(skip)]
    term_index: Cache<HashMap<String, u32>>,
}

fn for_each_term(text: &str, ngrams: usize, mut consume: impl FnMut(&str)) {
    let (text, mut term) = (case_fold(text), String::new());
    let words = Vec::from_iter(text.unicode_words());
    for first in 0..words.len() {
        term.clear();
        for word in words[first..].iter().take(ngrams) {
            term.extend([if term.is_empty() { "" } else { " " }, word]);
            consume(&term);
        }
    }
}

impl TfidfVectorizer {
    pub(crate) fn fit(column: &str, context: &FitContext) -> Result<Self, Error> {
        let (ngrams, min_weight) =
            (context.options.ngrams, context.options.min_count.unwrap_or(0.0));
        if !(1..=MAX_NGRAM_LENGTH).contains(&ngrams) {
            return Err(context.describe_error(format!(
                "an n-gram has 1 to {MAX_NGRAM_LENGTH} words, not {ngrams}"
            )));
        }
        // Each term's weight of rows, and the number of the last text that it was seen in.
        let (mut seen, mut document_count, mut total) =
            (HashMap::<String, (f64, usize)>::default(), 0, 0.0);
        context.for_each_chunk([column], |table, row_weights| {
            let documents = table.column(column)?.to_dictionary();
            for (text, weight) in documents.values().zip(row_weights.sum_by_code(&documents)) {
                (document_count, total) = (document_count + 1, total + weight);
                for_each_term(text.unwrap_or_default(), ngrams, |term| match seen.get_mut(term) {
                    Some((_, last)) if *last == document_count => {}
                    Some(entry) => *entry = (entry.0 + weight, document_count),
                    None => drop(seen.insert(term.into(), (weight, document_count))),
                });
                check_size(&table.schema().name, 0, seen.len() as f64)?;
                context.check_level_count(column, seen.len())?;
            }
            Ok(())
        })?;
        let common = seen.into_iter().filter(|(_, (weight, _))| *weight >= min_weight);
        let mut vocabulary = Vec::from_iter(
            common.map(|(term, (weight, _))| (term, 1.0 + ((1.0 + total) / (1.0 + weight)).ln())),
        );
        vocabulary.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(Self { column: column.into(), ngrams, vocabulary, term_index: Cache::default() })
    }
}

impl Transformer for TfidfVectorizer {
    fn name(&self) -> String {
        self.column.clone()
    }

    fn describe(&self) -> String {
        let terms = if self.ngrams == 1 { "words" } else { "words and phrases" };
        format!("text, as the tf-idf of {} {terms}", self.vocabulary.len())
    }

    fn column_count(&self) -> usize {
        self.vocabulary.len()
    }

    fn terms(&self) -> Vec<OutputColumn> {
        self.vocabulary
            .iter()
            .map(|(term, _)| OutputColumn::new(format!("{} has \"{term}\"", self.column)))
            .collect()
    }

    fn list_text_columns(&self) -> Vec<&str> {
        vec![&self.column]
    }

    fn is_valid(&self) -> bool {
        (1..=MAX_NGRAM_LENGTH).contains(&self.ngrams)
            && self.vocabulary.iter().all(|(_, idf)| IDF_RANGE.contains(idf))
    }

    fn bind_table<'a>(&'a self, table: &'a Table) -> Result<BoundTransformer<'a>, Error> {
        let index_terms =
            || self.vocabulary.iter().map(|(term, _)| term.clone()).zip(0..).collect();
        let (indices, mut term_indices) =
            (self.term_index.0.get_or_init(index_terms), Vec::<u32>::new());
        Ok(BoundTransformer::Lookup(Lookup::from_entries(
            table.column(&self.column)?.to_dictionary(),
            |text, entries| {
                term_indices.clear();
                for_each_term(text.unwrap_or_default(), self.ngrams, |term| {
                    term_indices.extend(indices.get(term))
                });
                term_indices.sort_unstable();
                let weigh = |repeats: &[u32]| {
                    (repeats[0], repeats.len() as f64 * self.vocabulary[repeats[0] as usize].1)
                };
                let weighted = term_indices.chunk_by(|a, b| a == b).map(weigh);
                let length = weighted.clone().map(|(_, value)| value * value).sum::<f64>().sqrt();
                entries.extend(weighted.map(|(index, value)| (index, value / length)));
            },
        )))
    }
}
