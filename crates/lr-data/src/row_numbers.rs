//! The line or row that each row of a chunk has in its source.

use std::sync::Arc;

#[derive(Debug, Clone, Default)]
pub struct RowNumbers {
    first: u64,
    count: usize,
    /// Each number less `first`, unless they are consecutive.
    offsets: Option<Arc<[u32]>>,
}

impl RowNumbers {
    pub fn consecutive(first: u64, count: usize) -> Self {
        Self { first, count, offsets: None }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn get(&self, row: usize) -> u64 {
        self.first + self.offsets.as_ref().map_or(row as u64, |offsets| offsets[row].into())
    }

    pub fn byte_count(&self) -> usize {
        self.offsets.as_deref().map_or(0, size_of_val)
    }

    pub fn select(&self, rows: &[u32]) -> Self {
        rows.iter().map(|&row| self.get(row as usize)).collect()
    }
}

impl FromIterator<u64> for RowNumbers {
    fn from_iter<I: IntoIterator<Item = u64>>(numbers: I) -> Self {
        let numbers = Vec::from_iter(numbers);
        let first = numbers.iter().copied().min().unwrap_or(0);
        let is_consecutive =
            numbers.iter().zip(first..).all(|(&number, expected)| number == expected);
        let offsets = (!is_consecutive)
            .then(|| numbers.iter().map(|number| (number - first) as u32).collect());
        Self { first, count: numbers.len(), offsets }
    }
}
