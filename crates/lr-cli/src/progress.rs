//! A line on the terminal that shows that long work is going on.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

/// Work that is over sooner than this shows nothing.
const SPINNER_DELAY: Duration = Duration::from_millis(300);

/// A spinner on standard error, if that is a terminal. It is cleared when its last clone is dropped.
pub fn start_spinner(message: &'static str) -> ProgressBar {
    let clock = |state: &ProgressState, line: &mut dyn std::fmt::Write| {
        write!(line, "{:.0} s", state.elapsed().as_secs_f64()).ok();
    };
    let style = ProgressStyle::with_template("{start_spinner} {clock} {wide_msg}")
        .map(|style| style.with_key("clock", clock));
    let bar = ProgressBar::hidden().with_message(message).with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    let waiting = bar.downgrade();
    std::thread::spawn(move || {
        std::thread::sleep(SPINNER_DELAY);
        if let Some(bar) = waiting.upgrade().filter(|bar| !bar.is_finished()) {
            bar.set_draw_target(indicatif::ProgressDrawTarget::stderr());
            bar.enable_steady_tick(Duration::from_millis(100));
        }
    });
    bar
}
