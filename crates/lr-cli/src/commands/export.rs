//! `lrkit export`.

use std::io::Write;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use lr_pipeline::Pipeline;

use crate::error::UsageError;
use crate::output::{check_no_overwrite, write_contents};

#[derive(Args)]
#[command(after_help = "Examples:
  lrkit export model.json --format sql --table applicants -o score.sql
  lrkit export model.json --format onnx -o model.onnx")]
pub struct Export {
    /// A saved model
    model: PathBuf,
    /// What to write
    #[arg(long)]
    format: Format,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The table that the SQL reads
    #[arg(long, value_name = "NAME", default_value = "data")]
    table: String,
    /// The schema that the table is in
    #[arg(long, value_name = "NAME")]
    schema: Option<String>,
    /// Columns for the SQL to repeat beside the predictions, as ids are
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    keep: Vec<String>,
    /// Give the ONNX model one input, X, with a column per feature. Every column must be numeric
    #[arg(long)]
    matrix_input: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// For onnxruntime and other ONNX runtimes, in double precision
    Onnx,
    /// One query, for PostgreSQL, SQLite and DuckDB
    Sql,
}

impl Export {
    pub fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        check_no_overwrite([&self.output], std::slice::from_ref(&self.model))?;
        let (pipeline, table) = (
            Pipeline::load(&self.model)?,
            Vec::from_iter(self.schema.iter().chain([&self.table]).map(String::as_str)),
        );
        let contents = match self.format {
            Format::Onnx if self.matrix_input => pipeline.to_onnx_with_matrix_input()?,
            Format::Sql if self.matrix_input => {
                return Err(UsageError("--matrix-input requires --format onnx".into()).into());
            }
            Format::Onnx => pipeline.to_onnx()?,
            Format::Sql => pipeline.to_sql(&table, &self.keep)?.into_bytes(),
        };
        write_contents(self.output.as_deref(), out, contents)
    }
}
