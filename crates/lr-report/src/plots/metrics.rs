//! Plots of an [`Evaluation`].

use kuva::plot::annotations::TextAnnotation;
use kuva::plot::{BandPlot, LegendPosition, ScatterPlot};
use kuva::render::layout::Layout;
use kuva::render::plots::Plot;
use lr_metrics::ClassMetrics;
use lr_pipeline::Evaluation;

use super::{PlotResult, SHAPES, axes, get_color, guide, label, line, render, with_ranges};
use crate::evaluation::{MAX_CLASSES, caveat};
use crate::format::{format_metric, format_weight};

fn add_title(layout: Layout, title: &str, evaluation: &Evaluation) -> Layout {
    caveat(evaluation.dataset_role).iter().fold(layout.with_title(title), |layout, caveat| {
        layout.with_subtitle(format!("Rows: {caveat}"))
    })
}

/// Draws each class that has such a curve against the rest, on the unit square.
fn by_class(
    evaluation: &Evaluation,
    [title, x, y]: [&str; 3],
    mut plots: Vec<Plot>,
    draw: impl Fn(usize, String, &ClassMetrics) -> Vec<Plot>,
) -> PlotResult {
    let (guides, classes) =
        (plots.len(), evaluation.classes.iter().zip(&evaluation.scores.by_class).enumerate());
    plots.extend(
        classes
            .take(MAX_CLASSES)
            .flat_map(|(index, (name, scores))| draw(index, label(name), scores)),
    );
    if plots.len() == guides {
        return Err(format!("the {title} is undefined on rows that lack a class"));
    }
    // Each curve leaves one corner empty, and only a few names fit there.
    let corner = if guides > 0 {
        LegendPosition::InsideBottomRight
    } else {
        LegendPosition::InsideBottomLeft
    };
    let position =
        if evaluation.classes.len() <= 5 { corner } else { LegendPosition::OutsideRightTop };
    let layout = with_ranges(axes(&plots, x, y), (-0.01, 1.02), (-0.01, 1.02))
        .with_legend_position(position);
    Ok(render(plots, add_title(layout, title, evaluation)))
}

/// The true positive rate against the false.
pub fn roc(evaluation: &Evaluation) -> PlotResult {
    by_class(
        evaluation,
        ["ROC curve", "False positive rate", "True positive rate"],
        vec![guide((0.0, 0.0), (1.0, 1.0))],
        |index, name, scores| {
            Vec::from_iter(scores.auc.map(|_| {
                line(index, scores.curves.roc.clone())
                    .with_legend(format!("{name}: AUC {}", format_metric(scores.auc)))
                    .into()
            }))
        },
    )
}

/// Precision against recall.
pub fn precision_recall(evaluation: &Evaluation) -> PlotResult {
    by_class(
        evaluation,
        ["Precision-recall curve", "Recall", "Precision"],
        Vec::new(),
        |index, name, scores| {
            // Each precision holds back to the recall before it, as in the average.
            let (curve, legend) = (
                &scores.curves.precision_recall,
                format!("{name}: average precision {}", format_metric(scores.average_precision)),
            );
            let steps = [0.0]
                .into_iter()
                .chain(curve.iter().map(|point| point.0))
                .zip(curve)
                .flat_map(|(before, &point)| [(before, point.1), point]);
            Vec::from_iter(
                scores.average_precision.map(|_| line(index, steps).with_legend(legend).into()),
            )
        },
    )
}

/// The observed rate against the predicted, with marks that grow with the rows.
pub fn calibration(evaluation: &Evaluation) -> PlotResult {
    by_class(
        evaluation,
        ["Calibration (larger marks have more rows)", "Predicted probability", "Observed rate"],
        vec![guide((0.0, 0.0), (1.0, 1.0))],
        |index, name, scores| {
            let bands = &scores.curves.calibration;
            let (points, sizes) = (
                bands.iter().map(|band| (band.predicted, band.observed)),
                bands
                    .iter()
                    .map(|band| 2.5 + 9.0 * (band.weight / evaluation.scores.weight).sqrt()),
            );
            let marks = ScatterPlot::new()
                .with_data(points.clone())
                .with_sizes(sizes)
                .with_color(get_color(index))
                .with_marker(SHAPES[index % SHAPES.len()]);
            if bands.is_empty() {
                Vec::new()
            } else {
                vec![
                    line(index, points).with_stroke_width(1.0).into(),
                    marks.with_legend(name).into(),
                ]
            }
        },
    )
}

/// The weight of each actual and predicted class, shaded by its share of the actual class.
pub fn confusion(evaluation: &Evaluation) -> PlotResult {
    let (count, names) = (
        evaluation.classes.len(),
        Vec::from_iter(evaluation.classes.iter().map(|class| label(class))),
    );
    if count > MAX_CLASSES {
        return Err(format!("a confusion matrix is drawn for at most {MAX_CLASSES} classes"));
    }
    let (mut plots, mut counts) = (Vec::<Plot>::new(), Vec::new());
    for (actual, line) in evaluation.scores.confusion.iter().enumerate() {
        for (predicted, &cell) in line.iter().enumerate() {
            let (x, y, fraction) = (
                (predicted + 1) as f64,
                (count - actual) as f64,
                cell / line.iter().sum::<f64>().max(f64::MIN_POSITIVE),
            );
            plots.push(
                BandPlot::new([x - 0.49, x + 0.49], [y - 0.49; 2], [y + 0.49; 2])
                    .with_color(get_color(0))
                    .with_opacity(0.04 + 0.6 * fraction)
                    .into(),
            );
            counts.push(TextAnnotation {
                font_size: if count > 10 { 9 } else { 16 },
                ..TextAnnotation::new(format_weight(cell), x, y)
            });
        }
    }
    let range = (0.5, count as f64 + 0.5);
    let layout = Layout::new(range, range)
        .with_x_label("Predicted class")
        .with_y_label("Actual class")
        .with_show_grid(false);
    let layout =
        layout.with_y_categories(names.iter().rev().cloned().collect()).with_x_categories(names);
    let layout = if count > 4 { layout.with_x_tick_rotate(-45.0) } else { layout };
    Ok(render(
        plots,
        counts.into_iter().fold(
            add_title(with_ranges(layout, range, range), "Confusion matrix", evaluation),
            Layout::with_annotation,
        ),
    ))
}
