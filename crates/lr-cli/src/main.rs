//! The `lrkit` command.

/// It keeps freed memory for a while. The system's gives it back, and each pass faults it in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    lr_cli::run(std::env::args_os()).into()
}
