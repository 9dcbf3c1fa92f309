//! One column of a data frame, as Arrow arrays.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream};
use arrow_array::{
    Array, ArrayReader, ArrayRef, BinaryViewArray, DictionaryArray, Int32Array, StringViewArray,
    make_array, new_empty_array, new_null_array,
};
use arrow_buffer::Buffer;
use arrow_schema::{ArrowError, DataType, Field};
use arrow_select::concat::concat;
use arrow_select::take::take;
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;
use pyo3::pybacked::{PyBackedBytes, PyBackedStr};
use pyo3::types::PyCapsule;

use crate::signals::run_detached;
use crate::value_error;

/// Takes ownership of the stream that `producer` exports by the Arrow PyCapsule interface.
#[allow(unsafe_code, reason = "the interface passes a raw pointer")]
fn import_stream(producer: &Bound<PyAny>) -> PyResult<FFI_ArrowArrayStream> {
    let capsule = producer.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(c"arrow_array_stream"))?;
    // SAFETY: by the interface, a capsule of this name holds an initialized `ArrowArrayStream`, and
    // `capsule` keeps it alive. `from_raw` marks it as released, so the capsule's destructor skips it.
    Ok(unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) })
}

/// A sequence of arrays of one type.
#[pyclass(frozen, module = "lrkit._native")]
pub struct ArrowColumn {
    pub field: Field,
    pub chunks: Vec<ArrayRef>,
}

impl ArrowColumn {
    fn from_array(array: ArrayRef) -> Self {
        Self { field: Field::new("", array.data_type().clone(), true), chunks: vec![array] }
    }

    pub fn row_count(&self) -> usize {
        self.chunks.iter().map(|chunk| chunk.len()).sum()
    }
}

#[pymethods]
impl ArrowColumn {
    /// Reads an object that has `__arrow_c_stream__`, and shares its buffers.
    #[staticmethod]
    fn from_stream(py: Python, producer: &Bound<PyAny>) -> PyResult<Self> {
        let stream = import_stream(producer)?;
        // A producer's own threads may need the GIL.
        run_detached(py, || {
            let reader = ArrayStreamReader::try_new(stream)?;
            let field = Field::clone(reader.field());
            Ok::<_, ArrowError>(Self { field, chunks: reader.collect::<Result<_, _>>()? })
        })
    }

    /// Copies the values of a fixed-width type, and a bitmap of the rows that are not null.
    #[staticmethod]
    fn from_buffers(
        type_name: &str,
        row_count: usize,
        values: PyReadonlyArray1<u8>,
        validity: Option<PyReadonlyArray1<u8>>,
    ) -> PyResult<Self> {
        let validity = validity.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        let data = new_empty_array(&type_name.parse().map_err(value_error)?)
            .into_data()
            .into_builder()
            .len(row_count)
            .buffers(vec![Buffer::from_slice_ref(values.as_slice()?)])
            .null_bit_buffer(validity.map(Buffer::from))
            .build();
        Ok(Self::from_array(make_array(data.map_err(value_error)?)))
    }

    #[staticmethod]
    fn from_strings(values: Vec<PyBackedStr>) -> Self {
        Self::from_array(Arc::new(StringViewArray::from_iter_values(values)))
    }

    #[staticmethod]
    fn from_bytes(values: Vec<PyBackedBytes>) -> Self {
        Self::from_array(Arc::new(BinaryViewArray::from_iter_values(values)))
    }

    #[staticmethod]
    fn from_nulls(type_name: &str, row_count: usize) -> PyResult<Self> {
        Ok(Self::from_array(new_null_array(&type_name.parse().map_err(value_error)?, row_count)))
    }

    /// Returns the value at each of `codes`, or a null for a negative one.
    fn take(&self, codes: PyReadonlyArray1<i32>, is_categorical: bool) -> PyResult<Self> {
        let codes = codes.as_slice()?;
        let keys = Int32Array::new(
            codes.iter().map(|&code| code.max(0)).collect(),
            Some(codes.iter().map(|&code| code >= 0).collect()),
        );
        let values = concat(&Vec::from_iter(self.chunks.iter().map(AsRef::as_ref)));
        let dictionary = values
            .and_then(|values| DictionaryArray::try_new(keys, values))
            .map_err(value_error)?;
        Ok(Self::from_array(match is_categorical {
            true => Arc::new(dictionary),
            false => take(dictionary.values(), dictionary.keys(), None).map_err(value_error)?,
        }))
    }

    /// Returns the named columns of a stream of record batches, or `None` for any other stream.
    fn split_fields(&self) -> Option<Vec<(String, Self)>> {
        let DataType::Struct(fields) = self.field.data_type() else { return None };
        let select_field = |(index, field): (usize, &Arc<Field>)| {
            let chunks = self.chunks.iter().map(|chunk| chunk.as_struct().column(index).clone());
            (field.name().clone(), Self { field: Field::clone(field), chunks: chunks.collect() })
        };
        Some(fields.iter().enumerate().map(select_field).collect())
    }

    /// The metadata in which pandas lists its index columns.
    #[getter]
    fn pandas_metadata(&self) -> Option<String> {
        self.field.metadata().get("pandas").cloned()
    }

    fn __len__(&self) -> usize {
        self.row_count()
    }
}
