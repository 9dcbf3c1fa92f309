//! The error type.

/// Why the arguments do not describe a matrix.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The number of values is not rows × columns.
    #[error("{values} values do not fill a matrix of {rows} rows and {columns} columns")]
    Size {
        /// The number of values.
        values: usize,
        /// The number of rows.
        rows: usize,
        /// The number of columns.
        columns: usize,
    },
    /// The arrays of a sparse matrix are inconsistent.
    #[error("the sparse matrix is malformed: {0}")]
    Malformed(String),
    /// Row and column indices have 32 bits.
    #[error("{0} rows or columns exceed the limit of 4,294,967,294")]
    TooLarge(usize),
}
