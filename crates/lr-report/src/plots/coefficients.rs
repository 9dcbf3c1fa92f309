//! Plots of coefficients, and of the choice of C.

use kuva::plot::annotations::ReferenceLine;
use kuva::plot::{BandPlot, BarPlot, ForestPlot, LinePlot};
use kuva::render::plots::Plot;
use lr_model::{CrossValidationResult, Linear, Summary, Term};

use super::{GREY, PlotResult, axes, create_log_tick_format, get_color, label, line, render};
use crate::format_number;

const MAX_ROWS: usize = 40;

/// A level whose estimate is a log odds ratio is labeled with what it is compared with.
fn format_row_label(term: &Term) -> &str {
    let is_log_odds_ratio = term.estimate.map(f64::exp) == term.odds_ratio;
    let is_level =
        |text: &&str| text.strip_prefix(&term.name).is_some_and(|rest| rest.starts_with(" vs "));
    term.comparison.as_deref().filter(is_level).filter(|_| is_log_odds_ratio).unwrap_or(&term.name)
}

/// Each estimate but the intercepts, with its interval. Of many, those furthest from zero in standard errors.
pub fn coefficients(summary: &Summary) -> PlotResult {
    let mut terms = Vec::from_iter(
        summary.terms.iter().filter(|term| term.name != "intercept" && term.estimate.is_some()),
    );
    if terms.len() > MAX_ROWS {
        terms.sort_by_key(|term| !term.z.or(term.estimate).unwrap_or(0.0).abs().to_bits());
        terms.truncate(MAX_ROWS);
    }
    let forest = terms.iter().fold(
        ForestPlot::new().with_color(get_color(0)).with_null_value(0.0),
        |forest, term| {
            let (name, estimate) = (
                if summary.classes.len() > 2 {
                    format!("{}: {}", term.class, format_row_label(term))
                } else {
                    format_row_label(term).into()
                },
                term.estimate.unwrap_or(0.0),
            );
            let [lower, upper] = [term.lower, term.upper]
                .map(|end| end.filter(|end| end.is_finite()).unwrap_or(estimate));
            forest.with_row(label(&name), estimate, lower, upper)
        },
    );
    let (plots, class) =
        (vec![forest.into()], label(&terms.first().ok_or("no term has a finite estimate")?.class));
    let of = if summary.classes.len() == 2 { format!(" of {class}") } else { String::new() };
    let layout = axes(
        &plots,
        &format!("Log-odds{of} (reference: {}), per unit", label(&summary.reference_class)),
        "Term",
    );
    let title = if terms.iter().any(|term| term.lower.is_some()) {
        format!("Coefficients, with {}% intervals", (100.0 * summary.level) as f32)
    } else {
        "Coefficients".into()
    };
    Ok(render(plots, layout.with_title(title).with_height(170.0 + 26.0 * terms.len() as f64)))
}

pub fn feature_importances(feature_importances: &[(String, f64)]) -> String {
    let shown = &feature_importances[..feature_importances.len().min(15)];
    let bars = BarPlot::new().with_bars(
        shown.iter().rev().map(|(column, size)| (label(column), *size)).collect::<Vec<_>>(),
    );
    let plots = vec![bars.with_color(get_color(0)).with_horizontal(true).into()];
    let layout = axes(&plots, "Mean absolute change in the log-odds", "Column")
        .with_height(150.0 + 26.0 * shown.len() as f64);
    render(plots, layout)
}

pub fn coefficient_name(terms: &[String], scores: &[String], at: usize) -> String {
    if let [_] = scores {
        terms[at].clone()
    } else {
        format!("{}: {}", scores[at % scores.len()], terms[at / scores.len()])
    }
}

/// Each coefficient against C, as it is penalised: for a table, by standard deviation. The largest are named.
pub fn path(cs: &[f64], models: &[&Linear], terms: &[String], scores: &[String]) -> PlotResult {
    const MAX_NAMED_LINES: usize = 10;
    const MAX_LINES: usize = 100;
    let mut order = Vec::from_iter((0..cs.len()).filter(|&at| cs[at].is_finite()));
    order.sort_by(|&a, &b| cs[a].total_cmp(&cs[b]));
    let last = models
        [*order.last().filter(|_| order.len() > 1).ok_or("a path needs at least 2 values of C")?]
    .coefficients();
    let mut indices = Vec::from_iter(0..last.len());
    indices.sort_by_key(|&at| !last[at].abs().to_bits());
    let points =
        |at: usize| order.iter().map(move |&step| (cs[step], models[step].coefficients()[at]));
    let (named, others) = indices.split_at(indices.len().min(MAX_NAMED_LINES));
    let others = others
        .iter()
        .take(MAX_LINES)
        .map(|&at| LinePlot::new().with_data(points(at)).with_color("#CCCCCC").into());
    let named = named.iter().enumerate().map(|(rank, &at)| {
        line(rank, points(at)).with_legend(label(&coefficient_name(terms, scores, at))).into()
    });
    let plots: Vec<Plot> = others.chain(named).collect();
    let layout =
        axes(&plots, "C (weaker penalty to the right)", "Coefficient, in the penalty's units")
            .with_log_x()
            .with_x_tick_format(create_log_tick_format());
    Ok(render(plots, layout.with_title("Regularization path")))
}

/// The held-out score against C, within a band of one standard error, for each L1 ratio.
pub fn cross_validation(curve: &CrossValidationResult, score: &str) -> PlotResult {
    let (mut plots, chosen) = (Vec::<Plot>::new(), &curve.candidates[curve.chosen]);
    for (index, candidates) in
        curve.candidates.chunk_by(|a, b| a.l1_ratio == b.l1_ratio).enumerate()
    {
        let mut sorted =
            Vec::from_iter(candidates.iter().filter(|candidate| candidate.c.is_finite()));
        sorted.sort_by(|a, b| a.c.total_cmp(&b.c));
        sorted.get(1).ok_or("a curve needs at least 2 values of C")?;
        let edge = |side: f64| {
            sorted.iter().map(move |candidate| candidate.score + side * candidate.std_error)
        };
        plots.push(
            BandPlot::new(sorted.iter().map(|candidate| candidate.c), edge(-1.0), edge(1.0))
                .with_color(get_color(index))
                .with_opacity(0.15)
                .into(),
        );
        plots.push(
            line(index, sorted.iter().map(|candidate| (candidate.c, candidate.score)))
                .with_legend(format!("L1 ratio {}", sorted[0].l1_ratio))
                .into(),
        );
    }
    let layout = axes(
        &plots,
        "C (weaker penalty to the right)",
        &format!("Held-out {}, ± one standard error", label(score)),
    )
    .with_log_x()
    .with_x_tick_format(create_log_tick_format());
    let mark =
        ReferenceLine { color: GREY.into(), ..ReferenceLine::vertical(chosen.c.min(f64::MAX)) };
    Ok(render(
        plots,
        layout
            .with_reference_line(mark)
            .with_title(format!("Cross-validation chose C = {}", format_number(chosen.c))),
    ))
}
