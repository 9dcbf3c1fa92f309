//! Some of a file's rows: to train on, to test on, or to write out again.

use std::io::{self, Write};
use std::sync::Arc;

use lr_data::{
    ChunkedTable, ColumnRequest, FileFormat, InputData, ReadOptions, ReadingRules, escape_formula,
};
use lr_features::Encoder;
use lr_model::{Fold, Splitter};

use super::batch::Batch;
use super::encode::read_targets;
use super::labeled_data::{LabeledData, LabeledRows};
use super::matrix_store::MatrixStore;
use crate::config::Recipe;
use crate::error::Error;
use crate::input::preprocessing_report::PreprocessingReport;
use crate::input::targets::Targets;
use crate::model::input_schema::InputSchema;

const SPLITTING: &str = "a split into training and test rows";

impl LabeledData {
    /// Calls `divide` with the recipe's split: by time, by group, or else by class.
    pub(crate) fn split<T>(
        &self,
        divide: impl FnOnce(Splitter) -> Result<T, lr_model::Error>,
    ) -> Result<T, Error> {
        if self.recipe.trials.is_some() {
            return Err(Error::InvalidConfig("rows that count trials cannot be split".into()));
        }
        Ok(match (&self.recipe.time, self.read_groups()?) {
            (Some(_), Some(_)) => {
                return Err(Error::InvalidConfig(
                    "a split is by time or by group, not both".into(),
                ));
            }
            (Some(column), _) => divide(Splitter::TimeSeries(&self.read_times(column)?)),
            (_, Some(groups)) => divide(Splitter::Grouped(&groups)),
            _ => divide(Splitter::Stratified(&self.collect_targets()?.labels)),
        }?)
    }

    /// How the split is made, in words.
    pub(crate) fn split_name(&self) -> String {
        match (&self.recipe.time, &self.recipe.groups) {
            (Some(column), _) => format!("in order of {column:?}"),
            (_, Some(column)) => format!("keeping each {column:?} together"),
            _ => "stratified by class".into(),
        }
    }

    fn collect_targets(&self) -> Result<Targets, Error> {
        match &self.rows {
            LabeledRows::Table(..) => {
                let mut targets = Targets::default();
                self.for_each_chunk(SPLITTING, |chunk| {
                    read_targets(chunk, &self.recipe, &self.classes, &self.weight_statistics)
                        .map(|more| targets.append(more))
                })?;
                Ok(targets)
            }
            LabeledRows::Libsvm(_, store) => Ok(store.in_memory(SPLITTING)?.targets.clone()),
        }
    }

    fn subset(&self, rows: &[u32]) -> Result<Self, Error> {
        let chosen = match &self.rows {
            LabeledRows::Table(_, plan) => {
                LabeledRows::Table(self.get_table(SPLITTING)?.select(rows)?, plan.clone())
            }
            LabeledRows::Libsvm(input, store) => {
                let Batch { x, targets } = store.in_memory(SPLITTING)?;
                let targets = Targets {
                    labels: rows.iter().map(|&row| targets.labels[row as usize]).collect(),
                    ..Targets::default()
                };
                LabeledRows::Libsvm(
                    input.clone(),
                    Arc::new(MatrixStore::Memory(
                        Batch { x: x.select_rows(rows), targets },
                        store.memory_limit(),
                    )),
                )
            }
        };
        let report = PreprocessingReport { rows: rows.len(), ..self.report.clone() };
        Ok(Self {
            name: self.name.clone(),
            recipe: self.recipe.clone(),
            classes: self.classes.clone(),
            report,
            rows: chosen,
            weight_statistics: self.weight_statistics.clone(),
            memory_limit: self.memory_limit,
        })
    }

    /// A fold's training and test rows. Every class must have some of the first.
    pub(crate) fn split_fold(&self, fold: &Fold) -> Result<(Self, Self), Error> {
        let (train, test) = (self.subset(&fold.train)?, self.subset(&fold.test)?);
        let mut is_trained = vec![false; self.classes.names().len()];
        train.collect_targets()?.labels.iter().for_each(|&label| is_trained[label as usize] = true);
        match is_trained.iter().position(|is_trained| !is_trained) {
            Some(class) => {
                Err(lr_model::Error::class_untrained(&self.classes.names()[class]).into())
            }
            None => Ok((train, test)),
        }
    }

    /// These rows under features that were learned from others, with their unseen levels.
    pub(crate) fn transform_with(
        &self,
        input: &InputSchema,
    ) -> Result<(Batch<'static>, Vec<(usize, usize)>), Error> {
        if let LabeledRows::Libsvm(_, store) = &self.rows {
            return Ok((store.in_memory(SPLITTING)?.clone(), Vec::new()));
        }
        let table = self.get_table(SPLITTING)?;
        let chunks = (0..table.chunk_count())
            .map(|index| table.load_chunk(index, &table.list_column_indices()));
        let mut encoded =
            Encoder::encode_chunks(input.features(), &chunks.collect::<Result<Vec<_>, _>>()?)?;
        Ok((Batch { x: encoded.take_matrix(), targets: self.collect_targets()? }, encoded.unseen))
    }

    /// Returns where some rows are in their files: a table's lines, or a LIBSVM file's rows from 0.
    pub(crate) fn find_positions(&self, rows: &[u32]) -> Result<Vec<u64>, Error> {
        if matches!(self.rows, LabeledRows::Libsvm(..)) {
            return Ok(rows.iter().map(|&row| row.into()).collect());
        }
        let mut positions = Vec::new();
        self.for_each_chunk(SPLITTING, |chunk| {
            positions.extend((0..chunk.row_count()).map(|row| chunk.get_position(row)));
            Ok(())
        })?;
        Ok(rows.iter().map(|&row| positions[row as usize]).collect())
    }

    fn read_times(&self, name: &str) -> Result<Vec<f64>, Error> {
        let mut times = Vec::new();
        self.for_each_chunk(SPLITTING, |chunk| {
            let column = chunk.column(name)?;
            if let Some(&row) = column.find_missing_rows().first() {
                return Err(chunk.cell_error(column, row as usize, "the time is missing").into());
            }
            times.extend_from_slice(&chunk.times(column)?);
            Ok(())
        })?;
        Ok(times)
    }
}

/// Copies the rows at some ascending [positions](crate::HoldoutResult::positions): a table's as CSV,
/// and a LIBSVM file's as they are.
pub fn copy_rows(
    data: &InputData,
    recipe: &Recipe,
    positions: &[u64],
    output: &mut dyn Write,
) -> io::Result<()> {
    let is_chosen = |position: u64| positions.binary_search(&position).is_ok();
    let describe_write_error =
        |error: io::Error| lr_data::Error::new("the copy", error.to_string());
    if recipe.format.unwrap_or(data.format()) == FileFormat::Libsvm {
        let list_lines = |text: &lr_data::Text| {
            Ok(Vec::from_iter(
                text.lines()
                    .map(|(_, line)| line.trim().to_string())
                    .filter(|line| !line.is_empty()),
            ))
        };
        let mut rows = 0..;
        let result = data.map_text_chunks(list_lines, |lines| {
            let mut chosen = lines.iter().zip(&mut rows).filter(|(_, row)| is_chosen(*row));
            chosen
                .try_for_each(|(line, _)| writeln!(output, "{line}"))
                .map_err(describe_write_error)
        });
        return result.map_err(io::Error::other);
    }
    let (conventions, rules) = (&recipe.conventions, &ReadingRules::default());
    let table = ChunkedTable::read(
        data,
        ReadOptions { conventions, rules, request_column: &|_, _| ColumnRequest::Text },
    )
    .map_err(io::Error::other)?;
    let mut writer = csv::Writer::from_writer(output);
    let mut write_record = |cells: Vec<&str>| {
        writer
            .write_record(cells.into_iter().map(|cell| escape_formula(cell).into_owned()))
            .map_err(|error| describe_write_error(error.into()))
    };
    let mut needs_header = !conventions.no_header;
    let result = table.for_each_chunk(&table.list_column_indices(), |chunk| {
        if std::mem::take(&mut needs_header) {
            write_record(chunk.columns().iter().map(|column| column.name()).collect())?;
        }
        let columns = Vec::from_iter(chunk.columns().iter().map(|column| column.to_dictionary()));
        let mut chosen = (0..chunk.row_count()).filter(|&row| is_chosen(chunk.get_position(row)));
        chosen.try_for_each(|row| {
            write_record(
                columns.iter().map(|column| column.get_text(column.codes()[row])).collect(),
            )
        })
    });
    writer.flush()?;
    result.map_err(io::Error::other)
}
