//! Suboptimality against time and against passes.

use kuva::plot::scatter::MarkerShape::{self, Circle, Cross, Diamond, Square, Triangle};
use kuva::plot::{BandPlot, ScatterPlot};
use kuva::render::layout::Layout;
use kuva::render::plots::Plot;
use lr_optim::{Comparison, ComparisonEntry, IterationRecord, Outcome};

use super::{axes, create_log_tick_format, get_color, label, line, render_figure, side_by_side};

/// Errors are clamped to this range. Smaller ones are rounding.
const ERROR_RANGE: (f64, f64) = (1e-12, 1e3);
/// A point within this factor of the previous one's position would be invisible.
const MIN_POSITION_RATIO: f64 = 1.01;
/// The positions at which a band is evaluated.
const BAND_POINT_COUNT: usize = 100;
const MAX_MARKERS_PER_LINE: usize = 6;
/// Their number is coprime with that of the colors, so that no combination repeats early.
const MARKERS: [MarkerShape; 5] = [Circle, Triangle, Square, Diamond, Cross];

/// A solver's state after one iteration.
#[derive(Debug, Clone, Copy)]
pub struct TracePoint {
    /// The time so far.
    pub seconds: f64,
    /// The passes over the data so far.
    pub passes: f64,
    /// `(F − F*) / F*`.
    pub error: f64,
}

/// One run of a solver.
#[derive(Debug, Clone)]
pub struct Trace {
    /// The name in the legend.
    pub name: String,
    /// The iterations, in order.
    pub moments: Vec<TracePoint>,
}

/// [`convergence`] for every run of a comparison.
pub fn comparison(comparison: &Comparison) -> String {
    let to_point = |record: &IterationRecord| TracePoint {
        seconds: record.seconds,
        passes: record.passes,
        error: comparison.error(record.objective),
    };
    let list_traces = |entry: &ComparisonEntry| {
        let to_trace = |run: &Outcome| Trace {
            name: entry.name.clone(),
            moments: run.history.iter().map(to_point).collect(),
        };
        Vec::from_iter(entry.runs().map(to_trace))
    };
    convergence(&Vec::from_iter(comparison.entries.iter().flat_map(list_traces)))
}

/// Suboptimality against time and against passes, side by side, on logarithmic axes. Consecutive
/// traces with one name are repeats: the first is drawn as a line, and their range as a band.
pub fn convergence(traces: &[Trace]) -> String {
    let panels = [
        build_panel(traces, "Seconds", |point| point.seconds),
        build_panel(traces, "Passes over the data", |point| point.passes),
    ];
    render_figure(side_by_side(panels).with_shared_legend())
}

fn build_panel(
    traces: &[Trace],
    x_label: &str,
    get_position: fn(&TracePoint) -> f64,
) -> (Vec<Plot>, Layout) {
    let mut plots: Vec<Plot> = Vec::new();
    for (index, repeats) in traces.chunk_by(|a, b| a.name == b.name).enumerate() {
        let curves = repeats.iter().map(|trace| list_points(trace, get_position));
        let curves = Vec::from_iter(curves.filter(|curve| !curve.is_empty()));
        let Some(first) = curves.first() else { continue };
        if curves.len() > 1 {
            plots.push(build_band(&curves).with_color(get_color(index)).with_opacity(0.2).into());
        }
        plots.push(line(index, first.iter().copied()).with_stroke_width(1.5).into());
        let marked = first.iter().rev().step_by(first.len().div_ceil(MAX_MARKERS_PER_LINE));
        let markers = ScatterPlot::new().with_data(marked.copied()).with_color(get_color(index));
        let markers = markers.with_marker(MARKERS[index % MARKERS.len()]).with_size(4.0);
        plots.push(markers.with_legend(label(&repeats[0].name)).into());
    }
    let layout = axes(&plots, x_label, "(F − F*) / F*").with_log_scale();
    (
        plots,
        layout
            .with_x_tick_format(create_log_tick_format())
            .with_y_tick_format(create_log_tick_format()),
    )
}

fn list_points(trace: &Trace, get_position: fn(&TracePoint) -> f64) -> Vec<(f64, f64)> {
    let drawable =
        trace.moments.iter().filter(|point| get_position(point) > 0.0 && point.error.is_finite());
    let mut points = Vec::from_iter(
        drawable
            .map(|point| (get_position(point), point.error.clamp(ERROR_RANGE.0, ERROR_RANGE.1))),
    );
    let last = points.pop();
    points.dedup_by(|next, kept| next.0 < MIN_POSITION_RATIO * kept.0);
    points.extend(last);
    points
}

/// Returns the range of `curves`, each of which keeps its end values beyond its ends.
fn build_band(curves: &[Vec<(f64, f64)>]) -> BandPlot {
    let start = curves.iter().map(|curve| curve[0].0).fold(f64::INFINITY, f64::min);
    let end = curves.iter().map(|curve| curve[curve.len() - 1].0).fold(start, f64::max);
    let positions = (0..=BAND_POINT_COUNT)
        .map(|step| start * (end / start).powf(step as f64 / BAND_POINT_COUNT as f64));
    let compute_edge = |select: fn(f64, f64) -> f64| {
        let at = |x| curves.iter().map(|curve| interpolate(curve, x)).fold(f64::NAN, select);
        Vec::from_iter(positions.clone().map(at))
    };
    BandPlot::new(positions.clone(), compute_edge(f64::min), compute_edge(f64::max))
}

/// Interpolates linearly on logarithmic axes.
fn interpolate(curve: &[(f64, f64)], x: f64) -> f64 {
    let index = curve.partition_point(|point| point.0 <= x);
    let (a, b) = (curve[index.saturating_sub(1)], curve[index.min(curve.len() - 1)]);
    if a.0 == b.0 { a.1 } else { a.1 * (b.1 / a.1).powf((x / a.0).ln() / (b.0 / a.0).ln()) }
}
