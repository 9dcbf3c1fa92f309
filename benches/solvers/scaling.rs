//! Times the default fit of one problem on several thread counts. `scaling.py` writes the problem.
//!
//!     scaling DIRECTORY ESTIMATED_THREAD_COUNT THREAD_COUNT...
//!
//! It prints the estimated speed-up, and then the seconds on each thread count.

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use lr_model::{Dataset, LogisticRegression, Matrix, Order};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A fit is repeated until this many seconds have passed, and at least twice.
const MIN_TOTAL_SECONDS: f64 = 1.0;

/// Reads an array of little-endian numbers, which is empty if its file does not exist.
fn read_array<T, const N: usize>(path: &Path, decode: fn([u8; N]) -> T) -> Vec<T> {
    let bytes = std::fs::read(path).unwrap_or_default();
    bytes.as_chunks().0.iter().copied().map(decode).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let directory = arguments.next().ok_or("the directory is missing")?;
    let thread_counts = arguments.map(|text| text.parse()).collect::<Result<Vec<usize>, _>>()?;
    let (&estimated_count, thread_counts) =
        thread_counts.split_first().ok_or("the thread counts are missing")?;

    let get_path = |name: &str| Path::new(&directory).join(name);
    let [labels, indptr, indices] =
        ["labels", "indptr", "indices"].map(|name| read_array(&get_path(name), i32::from_le_bytes));
    let [settings, values] =
        ["settings", "float64"].map(|name| read_array(&get_path(name), f64::from_le_bytes));
    let single_values = read_array(&get_path("float32"), f32::from_le_bytes);
    let [column_count, l1_ratio, cs @ ..] = &settings[..] else {
        return Err("the settings are missing".into());
    };
    let shape = (labels.len(), *column_count as usize);
    let matrix = match (&indptr[..], &values[..]) {
        ([], []) => Matrix::dense(&single_values, shape, Order::Rows),
        ([], _) => Matrix::dense(&values, shape, Order::Rows),
        _ => Matrix::sparse(&indptr, &indices, &values, shape, Order::Rows),
    }?;
    let (data, options) =
        (Dataset::new(&matrix, &labels)?, LogisticRegression::new().l1_ratio(*l1_ratio));

    let mut expected = None;
    let estimate = lr_runtime::thread_pool::estimate_scaling(estimated_count, || {
        expected = options.path(&data, cs).ok()
    });
    let expected = expected.ok_or("the fit did not converge")?;
    print!("{}", estimate.serial_seconds / estimate.parallel_seconds);
    for &thread_count in thread_counts {
        // The estimate has already timed one fit on one thread.
        let mut times = Vec::from_iter((thread_count == 1).then_some(estimate.serial_seconds));
        while times.len() < 2 || times.iter().sum::<f64>() < MIN_TOTAL_SECONDS {
            let clock = Instant::now();
            let models = options.clone().threads(thread_count).path(&data, cs)?;
            times.push(clock.elapsed().as_secs_f64());
            if models.iter().zip(&expected).any(|(a, b)| a.linear() != b.linear()) {
                return Err(format!("the result differs on {thread_count} threads").into());
            }
        }
        print!(" {}", times.into_iter().fold(f64::INFINITY, f64::min));
    }
    println!();
    Ok(())
}
