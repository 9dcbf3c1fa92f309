//! Plots of a model over one or two of its columns.

use kuva::plot::scatter::MarkerShape;
use kuva::plot::{BandPlot, ScatterPlot};
use kuva::render::layout::Layout;
use kuva::render::plots::Plot;
use lr_pipeline::PredictionGrid;

use super::{
    SHAPES, axes, get_color, label, line, render, render_figure, side_by_side, with_ranges,
};

fn ends(values: &[f64]) -> (f64, f64) {
    (values[0], values[values.len() - 1])
}

fn add_title(layout: Layout, title: &str, grid: &PredictionGrid) -> Layout {
    if grid.has_other_columns {
        layout.with_subtitle("Other columns are at their median or commonest value")
    } else {
        layout
    }
    .with_title(title)
}

/// Marks for the rows of one class, if the first source has any.
fn marks(
    grid: &PredictionGrid,
    class: usize,
    get_position: impl Fn(&[f64]) -> (f64, f64),
) -> Option<ScatterPlot> {
    let points = Vec::from_iter(
        grid.points[0]
            .iter()
            .filter(|(_, label)| *label as usize == class)
            .map(|(values, _)| get_position(values)),
    );
    (!points.is_empty()).then(|| {
        ScatterPlot::new()
            .with_data(points)
            .with_color(get_color(class))
            .with_marker(SHAPES[class % SHAPES.len()])
            .with_size(3.5)
    })
}

/// Each class's probability along the grid's one column, over the rows.
pub fn sigmoid(grid: &PredictionGrid) -> String {
    let (count, (name, xs), mut plots) = (grid.classes.len(), &grid.axes[0], Vec::<Plot>::new());
    for (class, name) in grid.classes.iter().enumerate() {
        let (name, height) = (
            label(name),
            if count == 2 { class as f64 } else { 1.03 + 0.12 * class as f64 / count as f64 },
        );
        let curve = line(
            class,
            xs.iter().copied().zip(grid.probabilities.iter().copied().skip(class).step_by(count)),
        );
        plots.extend(
            (count > 2 || class == 1).then(|| curve.with_legend(format!("P({name})")).into()),
        );
        plots.extend(marks(grid, class, |values| (values[0], height)).map(|marks| {
            marks.with_marker_opacity(0.5).with_legend(format!("rows of {name}")).into()
        }));
    }
    let layout = with_ranges(
        axes(&plots, &label(name), "Probability"),
        ends(xs),
        (-0.05, if count == 2 { 1.05 } else { 1.17 }),
    );
    render(plots, add_title(layout, "Fitted probability", grid))
}

/// The predicted class over the grid's two columns, under the rows. Those of a second source are ringed.
pub fn regions(grid: &PredictionGrid) -> String {
    let ((x_name, xs), (y_name, ys), mut plots) =
        (&grid.axes[0], &grid.axes[1], Vec::<Plot>::new());
    // Each grid column's runs of one class, with their tops. Neighbours with the same classes make one band each.
    let runs = |column: &[u32]| {
        Vec::from_iter(
            (0..column.len())
                .filter(|&at| column.get(at + 1) != Some(&column[at]))
                .map(|at| (column[at], ys[at].midpoint(ys[(at + 1).min(ys.len() - 1)]))),
        )
    };
    let (strips, half) = (
        Vec::from_iter(xs.iter().copied().zip(grid.predictions.chunks(ys.len()).map(runs))),
        (xs[1] - xs[0]) / 2.0,
    );
    for alike in strips.chunk_by(|a, b| a.1.iter().map(|run| run.0).eq(b.1.iter().map(|run| run.0)))
    {
        let (first, last) = (&alike[0], &alike[alike.len() - 1]);
        let spread = Vec::from_iter(
            [(first.0 - half, &first.1)]
                .into_iter()
                .chain(alike.iter().map(|(x, runs)| (*x, runs)))
                .chain([(last.0 + half, &last.1)]),
        );
        for (at, &(class, _)) in first.1.iter().enumerate() {
            let (lower, upper) = (
                spread
                    .iter()
                    .map(|(_, runs)| at.checked_sub(1).map_or(ys[0], |below| runs[below].1)),
                spread.iter().map(|(_, runs)| runs[at].1),
            );
            plots.push(
                BandPlot::new(spread.iter().map(|(x, _)| *x), lower, upper)
                    .with_color(get_color(class as usize))
                    .with_opacity(0.16)
                    .into(),
            );
        }
    }
    let held = Vec::from_iter(grid.points.iter().skip(1).flatten());
    if !held.is_empty() {
        let ring = |colour: &str, size| {
            ScatterPlot::new()
                .with_data(held.iter().map(|(point, _)| (point[0], point[1])))
                .with_color(colour)
                .with_size(size)
                .with_marker(MarkerShape::Circle)
        };
        plots.push(
            ring("#000000", 7.5)
                .with_marker_opacity(0.0)
                .with_marker_stroke_width(1.0)
                .with_legend("held out (ringed)")
                .into(),
        );
    }
    let all = PredictionGrid { points: vec![grid.points.concat()], ..grid.clone() };
    for (class, name) in grid.classes.iter().enumerate() {
        plots.extend(
            marks(&all, class, |values| (values[0], values[1]))
                .map(|marks| marks.with_legend(label(name)).into()),
        );
    }
    let layout = with_ranges(axes(&plots, &label(x_name), &label(y_name)), ends(xs), ends(ys))
        .with_show_grid(false);
    render(plots, add_title(layout, "Decision regions", grid))
}

/// The sigmoid, and the loss of a positive and of a negative row. It needs no model.
pub fn losses() -> String {
    let curve = |index, from: f64, to: f64, f: fn(f64) -> f64| {
        line(
            index,
            (0..=200).map(|step| from + (to - from) * f64::from(step) / 200.0).map(|x| (x, f(x))),
        )
    };
    let sigmoid = vec![curve(0, -7.0, 7.0, |z| 1.0 / (1.0 + (-z).exp())).into()];
    let losses = vec![
        curve(1, 0.005, 1.0, |p| -p.ln()).with_legend("positive row: −ln p").into(),
        curve(0, 0.0, 0.995, |p| -(1.0 - p).ln())
            .with_dashed()
            .with_legend("negative row: −ln(1 − p)")
            .into(),
    ];
    let left =
        with_ranges(axes(&sigmoid, "Linear predictor z", "Probability p"), (-7.0, 7.0), (0.0, 1.0))
            .with_title("The sigmoid");
    let right = with_ranges(axes(&losses, "Probability p", "Loss"), (0.0, 1.0), (0.0, 5.0))
        .with_title("The two losses");
    render_figure(side_by_side([
        (sigmoid, left),
        (losses, right.with_legend_position(kuva::plot::LegendPosition::InsideTopCenter)),
    ]))
}
