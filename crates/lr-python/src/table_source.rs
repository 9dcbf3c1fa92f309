//! A data frame or files, as [`InputData`].

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use lr_data::{ColumnRequest, Conventions, InputData, ValueRules};
use lr_pipeline::Reading;
use pyo3::prelude::*;

use crate::arrow_column::ArrowColumn;
use crate::error::run_pipeline;
use crate::value_error;

/// What messages call a data frame.
const FRAME_NAME: &str = "the frame";

/// `Files` or `Frame` of `_dataframe.py`.
#[derive(FromPyObject)]
pub enum TableSource<'py> {
    Files {
        paths: Vec<PathBuf>,
        memory: Option<MemorySize>,
        encoding: Option<String>,
        sheet: Option<String>,
        decimal: Option<String>,
    },
    Frame(Bound<'py, PyAny>),
}

#[derive(FromPyObject)]
pub enum MemorySize {
    Bytes(usize),
    Text(String),
}

impl MemorySize {
    fn to_bytes(&self) -> PyResult<usize> {
        match self {
            Self::Bytes(bytes) => Ok(*bytes),
            Self::Text(text) => match text.parse::<bytesize::ByteSize>() {
                Ok(size) => Ok(size.as_u64() as usize),
                Err(_) => {
                    Err(value_error(format!("memory must be a size, such as '4GB', not {text:?}")))
                }
            },
        }
    }
}

impl TableSource<'_> {
    /// Opens it. Only those of a frame's columns that `request_column` does not skip are converted.
    pub fn open(
        &self,
        py: Python,
        rules: ValueRules,
        request_column: impl Fn(usize, &str) -> ColumnRequest,
    ) -> PyResult<InputData> {
        match self {
            Self::Files { paths, memory, .. } => {
                let memory_limit = memory.as_ref().map(MemorySize::to_bytes).transpose()?;
                run_pipeline(py, || Ok(InputData::open(paths, memory_limit)?))
            }
            Self::Frame(frame) => import_frame(frame, rules, request_column),
        }
    }

    /// Returns the settings that add to a model's own.
    pub fn to_reading(&self) -> PyResult<Reading> {
        let Self::Files { encoding, sheet, decimal, .. } = self else {
            return Ok(Reading::default());
        };
        let conventions = Conventions {
            encoding: encoding.clone(),
            sheet: sheet.clone(),
            decimal: serde_json::from_value(decimal.clone().into()).map_err(value_error)?,
            ..Conventions::default()
        };
        Ok(Reading { conventions, ..Reading::default() })
    }
}

fn import_frame(
    frame: &Bound<PyAny>,
    rules: ValueRules,
    request_column: impl Fn(usize, &str) -> ColumnRequest,
) -> PyResult<InputData> {
    let names: Vec<String> = frame.getattr("names")?.extract()?;
    let is_requested = |index, name: &str| request_column(index, name) != ColumnRequest::Skip;
    let indices = Vec::from_iter((0..names.len()).filter(|&i| is_requested(i, &names[i])));
    let (row_count, converted): (usize, HashMap<usize, Bound<ArrowColumn>>) = frame
        .call_method1("convert_columns", (indices, rules == ValueRules::Untyped))?
        .extract()?;
    // A skipped column keeps its name, since options such as `ignore` refer to it.
    let placeholder = ArrowColumn {
        field: Field::new("", DataType::Null, true),
        chunks: vec![Arc::new(NullArray::new(row_count))],
    };
    let (mut fields, mut columns, mut seen_names) = (Vec::new(), Vec::new(), HashSet::new());
    for (index, name) in names.iter().enumerate() {
        // A repeated name is an error only if the column is requested by that name.
        if seen_names.insert(name) || is_requested(names.len(), name) {
            let column = converted.get(&index).map_or(&placeholder, Bound::get);
            fields.push(column.field.clone().with_name(name).with_nullable(true));
            columns.push(column);
        }
    }
    let pandas_metadata: Option<String> = frame.getattr("pandas_metadata")?.extract()?;
    let metadata =
        HashMap::<_, _>::from_iter(pandas_metadata.map(|json| ("pandas".to_string(), json)));
    let schema = Arc::new(Schema::new(fields).with_metadata(metadata));
    if columns.iter().any(|column| column.row_count() != row_count) {
        return Err(value_error("the frame's columns differ in length"));
    }
    let batches = align_chunks(&schema, &columns).map_err(value_error)?;
    run_pipeline(frame.py(), || Ok(InputData::from_record_batches(FRAME_NAME, &schema, &batches)?))
}

/// Returns record batches that end wherever a chunk of any column ends. The columns have equal lengths.
fn align_chunks(
    schema: &Arc<Schema>,
    columns: &[&ArrowColumn],
) -> Result<Vec<RecordBatch>, ArrowError> {
    let list_ends = |column: &&ArrowColumn| {
        let accumulate = |end: &mut usize, chunk: &ArrayRef| {
            *end += chunk.len();
            Some(*end)
        };
        Vec::from_iter(column.chunks.iter().scan(0, accumulate))
    };
    let chunk_ends = Vec::from_iter(columns.iter().map(list_ends));
    let boundaries = BTreeSet::from_iter(chunk_ends.iter().flatten().copied().chain([0]));
    let create_batch = |(&start, &end): (&usize, &usize)| {
        let slice_column = |(column, ends): (&&ArrowColumn, &Vec<usize>)| {
            let index = ends.partition_point(|&chunk_end| chunk_end <= start);
            let chunk = &column.chunks[index];
            chunk.slice(start + chunk.len() - ends[index], end - start)
        };
        let arrays = columns.iter().zip(&chunk_ends).map(slice_column).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(end - start));
        RecordBatch::try_new_with_options(Arc::clone(schema), arrays, &options)
    };
    boundaries.iter().zip(boundaries.iter().skip(1)).map(create_batch).collect()
}
