//! Subsets of rows or columns.

use std::ops::Range;

/// A range or a list of indices.
#[derive(Debug, Clone, Copy)]
pub enum IndexSet<'a> {
    Range { start: usize, count: usize },
    List(&'a [u32]),
}

impl<'a> IndexSet<'a> {
    /// Returns a range if `list` is consecutive.
    pub fn from_list(list: &'a [u32]) -> Self {
        let start = list.first().map_or(0, |&first| first as usize);
        let is_range =
            (start..).zip(list).fold(true, |all, (next, &at)| all & (next == at as usize));
        if is_range { IndexSet::Range { start, count: list.len() } } else { IndexSet::List(list) }
    }

    pub fn all(count: usize) -> Self {
        IndexSet::Range { start: 0, count }
    }

    #[inline(always)]
    pub fn count(self) -> usize {
        match self {
            IndexSet::Range { count, .. } => count,
            IndexSet::List(list) => list.len(),
        }
    }

    #[inline(always)]
    pub fn get(self, position: usize) -> usize {
        match self {
            IndexSet::Range { start, .. } => start + position,
            IndexSet::List(list) => list[position] as usize,
        }
    }

    pub fn part(self, part: Range<usize>) -> Self {
        match self {
            IndexSet::Range { start, .. } => {
                IndexSet::Range { start: start + part.start, count: part.len() }
            }
            IndexSet::List(list) => IndexSet::List(&list[part]),
        }
    }
}
