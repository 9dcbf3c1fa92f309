//! The options that say how a file is read, and what features are built from it.

use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum};
use lr_data::{Conventions, DecimalSeparator, FileFormat, InputData, MIN_MEMORY_BYTES};
use lr_pipeline::{ModelFile, Reading, Recipe};

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct Data {
    #[command(flatten)]
    pub input: Input,
    /// Use only these columns, even if they look like ids
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    features: Vec<String>,
    /// Leave these columns out
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Treat these columns as categories, whatever they look like
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    categorical: Vec<String>,
    /// Treat these columns as numbers, although they are strings or have leading zeros
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    numeric: Vec<String>,
    /// In these columns, keep spellings such as Yes and YES apart
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    exact_levels: Vec<String>,
    /// Keep numbers in their original units, not in standard deviations
    #[arg(long)]
    no_standardize: bool,
    /// The kind of text file [default: whichever it looks like]
    #[arg(long)]
    format: Option<FormatArg>,
    #[command(flatten)]
    steps: FeatureArgs,
}

// Files, and how their cells are written.
#[derive(Args)]
#[command(next_help_heading = "Data")]
pub struct Input {
    /// Files or directories of CSV, TSV, Parquet, Arrow, xlsx, xls, ods or LIBSVM, which may be compressed; - for standard input
    #[arg(value_name = "DATA", help_heading = None, required = true)]
    pub paths: Vec<PathBuf>,
    /// The memory limit, such as 4GB [default: half of the machine's or container's]
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<usize>,
    /// The first row is data; name the columns by number, from 1
    #[arg(long)]
    no_header: bool,
    /// Cells that mean "missing", besides empty ones, NA and ?
    #[arg(long, value_name = "WORDS", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// Cells such as NA that are values, although they are missing by default
    #[arg(long, value_name = "WORDS", value_delimiter = ',', allow_hyphen_values = true)]
    not_missing: Vec<String>,
    /// The encoding of a text file, such as windows-1251 [default: detected]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// The sheet of a workbook, by name or by number from 1 [default: the first visible one with cells]
    #[arg(long, value_name = "SHEET")]
    sheet: Option<String>,
    /// The decimal mark [default: whichever the file shows]
    #[arg(long)]
    decimal: Option<DecimalArg>,
}

#[derive(Args)]
#[command(next_help_heading = "Features")]
struct FeatureArgs {
    /// Add the powers and products of the numbers, up to this degree
    #[arg(long, value_name = "DEGREE", default_value_t = 1)]
    polynomial: usize,
    /// Add the interaction of these categories, bins or numbers, coded as in R
    #[arg(long, value_name = "A:B", value_delimiter = ',')]
    cross: Vec<String>,
    /// Bin a numeric column at its quantiles [default count: 10]
    #[arg(long, value_name = "COLUMN[:COUNT]", value_delimiter = ',')]
    bins: Vec<String>,
    /// Hash a column's exact text into buckets [default count: 262144]
    #[arg(long, value_name = "COLUMN[:COUNT]", value_delimiter = ',')]
    hash: Vec<String>,
    /// Replace each level with its relative frequency
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    frequency: Vec<String>,
    /// Read free text as the tf-idf of its words
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',')]
    text: Vec<String>,
    /// The longest n-gram of a text, in words
    #[arg(long, value_name = "WORDS", default_value_t = 1)]
    ngrams: usize,
    /// Pool the levels, and drop the words, that fewer rows than this have
    #[arg(long, value_name = "ROWS")]
    min_count: Option<u32>,
    /// Add the distances from the numeric columns to this many k-means centers
    #[arg(long, value_name = "COUNT", alias = "centers")]
    centres: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum FormatArg {
    Csv,
    Libsvm,
}

#[derive(Clone, Copy, ValueEnum)]
enum DecimalArg {
    Point,
    Comma,
}

fn parse_size(text: &str) -> Result<usize, String> {
    let bytes = text.parse::<bytesize::ByteSize>().ok().map(|size| size.as_u64() as usize);
    let bytes = bytes.ok_or("it must be a size, such as 500MB or 4GiB")?;
    if bytes < MIN_MEMORY_BYTES {
        crate::output::print_diagnostic(format_args!(
            "warning: --memory {text} is raised to {}MB, the smallest limit that lrkit can keep to",
            MIN_MEMORY_BYTES / 1_000_000
        ));
    }
    Ok(bytes)
}

impl Input {
    pub fn open(&self) -> Result<InputData, lr_data::Error> {
        self.open_other(&self.paths)
    }

    pub fn open_other(&self, paths: &[PathBuf]) -> Result<InputData, lr_data::Error> {
        // Huge pages round every part of the heap up to 2 MB, which a small limit cannot spare.
        #[cfg(target_os = "linux")]
        if self.memory.is_some_and(|bytes| bytes < 1 << 29) {
            rustix::thread::disable_transparent_huge_pages(true).ok();
        }
        InputData::open(paths, self.memory)
    }

    /// Reads a model file within the memory limit.
    pub fn load_model(&self, path: &Path) -> Result<ModelFile, lr_data::Error> {
        ModelFile::load_within(path, lr_data::get_memory_budget(self.memory))
    }

    pub fn reading(&self) -> Reading {
        Reading { conventions: self.conventions(), ..Reading::default() }
    }

    pub fn conventions(&self) -> Conventions {
        let decimal = self.decimal.map(|mark| match mark {
            DecimalArg::Point => DecimalSeparator::Point,
            DecimalArg::Comma => DecimalSeparator::Comma,
        });
        Conventions {
            no_header: self.no_header,
            missing: self.missing.clone(),
            not_missing: self.not_missing.clone(),
            decimal,
            encoding: self.encoding.clone(),
            sheet: self.sheet.clone(),
        }
    }
}

impl Data {
    pub fn recipe(&self) -> Recipe {
        let steps = &self.steps;
        Recipe {
            format: self.format.map(|format| match format {
                FormatArg::Csv => FileFormat::Table,
                FormatArg::Libsvm => FileFormat::Libsvm,
            }),
            conventions: self.input.conventions(),
            features: self.features.clone(),
            ignore: self.ignore.clone(),
            categorical: self.categorical.clone(),
            numeric: self.numeric.clone(),
            exact_levels: self.exact_levels.clone(),
            standardize: !self.no_standardize,
            polynomial: steps.polynomial,
            cross: steps.cross.clone(),
            bins: steps.bins.clone(),
            hash: steps.hash.clone(),
            frequency: steps.frequency.clone(),
            text: steps.text.clone(),
            ngrams: steps.ngrams,
            min_count: steps.min_count.map(f64::from),
            centres: steps.centres,
            ..Recipe::default()
        }
    }
}
