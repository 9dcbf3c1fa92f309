//! A fitted model, and a path of them.

use lr_model::CrossValidationResult;
use lr_pipeline::{FitResult, OddsRatio, Pipeline};

use crate::{Document, format_count, format_number};

/// What to say of a model whose classes were weighted.
pub const CLASS_WEIGHT_NOTE: &str =
    "the classes were weighted, so the probabilities are shifted toward the heavier ones";
/// The largest numbers of terms and outputs in a table. JSON has all of them.
const MAX_TERMS: usize = 60;
const MAX_OUTPUTS: usize = 12;

/// The model, after any search that chose it, and before its scores on any held-out rows.
pub fn render_fit(fitted: &FitResult) -> Document {
    let (pipeline, mut document) = (fitted.best(), Document::default());
    if let Some(curve) = &fitted.curve {
        document.append(render_search(curve, &fitted.split));
    }
    document.heading(title(pipeline, pipeline.model().classes(), fitted.preprocessing_report.rows));
    document.append(crate::render_notes(&fitted.preprocessing_report));
    pipeline.report().dependent.iter().for_each(|sentence| document.line(sentence));
    document.append(render_coefficients(pipeline, &pipeline.list_output_names()));
    document.line(format!("Objective {:.6}; {}", pipeline.report().objective, pipeline.report()));
    if let Some(goal) = fitted.goal {
        document.line(format!(
            "Threshold {}, chosen for {goal} from out-of-fold predictions.",
            format_number(pipeline.model().threshold())
        ));
    }
    if let Some(held_out) = &fitted.held_out {
        let (held, trained) =
            (format_count(held_out.positions.len(), "row"), fitted.preprocessing_report.rows);
        document.heading(format!(
            "Held out {held}, {}. The model is of the other {trained} alone.",
            fitted.split
        ));
        document.append(crate::render_evaluation(&held_out.evaluation));
    }
    document
}

pub(crate) fn title(pipeline: &Pipeline, classes: &[String], rows: usize) -> String {
    let (target, linear) = (pipeline.target().unwrap_or("the label"), pipeline.model().linear());
    let from =
        if rows > 0 { format!("from {} and", format_count(rows, "row")) } else { "with".into() };
    let classes = match classes {
        [negative, positive] => format!("Positive class: {positive} (reference: {negative})"),
        classes => format!("{} classes, {}", classes.len(), linear.strategy()),
    };
    format!("Model of {target}, {from} {}. {classes}.", format_count(linear.features(), "term"))
}

/// Returns the indices of all the terms or, if there are more than `max_count`, of the largest.
fn largest_terms(pipeline: &Pipeline, max_count: usize) -> Vec<usize> {
    let mut shown = Vec::from_iter(0..pipeline.model().linear().features());
    if shown.len() > max_count {
        let sizes = Vec::from_iter(
            pipeline
                .model()
                .linear()
                .coefficients()
                .chunks(pipeline.model().intercepts().len())
                .map(lr_runtime::blas1::max_abs),
        );
        shown.retain(|&j| sizes[j] > 0.0);
        shown.sort_by(|&a, &b| sizes[b].total_cmp(&sizes[a]));
        shown.truncate(max_count);
    }
    shown
}

pub(crate) fn render_coefficients(pipeline: &Pipeline, output_names: &[String]) -> Document {
    let (mut document, terms, (coefficients, intercepts)) =
        (Document::default(), pipeline.terms(), pipeline.compute_unstandardized_coefficients());
    if pipeline.members().len() > 1 {
        document.line(format!("Bagging of {} models, whose probabilities are averaged. These are their mean coefficients.", pipeline.members().len()));
    }
    if pipeline.report().class_weighted {
        document.line(format!("Note: {CLASS_WEIGHT_NOTE}."));
    }
    let (scores, shown) = (intercepts.len(), largest_terms(pipeline, MAX_TERMS));
    let odds_ratios = pipeline.compute_odds_ratios_at(shown.iter().copied());
    let has_odds = odds_ratios.iter().any(Option::is_some);
    let format_row = |name: &str, values: &[f64], odds: Option<OddsRatio>| {
        let numbers = values.iter().take(MAX_OUTPUTS).copied().map(format_number);
        let odds_cells = odds.map_or_else(Default::default, |odds| {
            [odds.odds_ratio.map(format_number).unwrap_or_default(), odds.comparison]
        });
        let odds_cells = odds_cells.into_iter().filter(|_| has_odds);
        Vec::from_iter([name.to_string()].into_iter().chain(numbers).chain(odds_cells))
    };
    let header = match scores {
        1 if has_odds => vec!["coefficient", "odds ratio", "comparison"],
        1 => vec!["coefficient"],
        _ => output_names.iter().take(MAX_OUTPUTS).map(String::as_str).collect(),
    };
    let rows = (shown.iter().zip(odds_ratios))
        .map(|(&j, odds)| format_row(&terms[j], &coefficients[j * scores..][..scores], odds));
    document.table(
        ["term"].into_iter().chain(header),
        [format_row("intercept", &intercepts, None)].into_iter().chain(rows),
    );
    if has_odds {
        document.mark_last_column_as_text();
    }
    if shown.len() < terms.len() || scores > MAX_OUTPUTS {
        let (terms, shown_scores) = (terms.len(), scores.min(MAX_OUTPUTS));
        document.line(format!(
            "Shown: the largest {} of {terms} terms, and {shown_scores} of {}. The JSON output has all of them.",
            shown.len(),
            format_count(scores, "output")
        ));
    }
    document
}

fn render_search(curve: &CrossValidationResult, split: &str) -> Document {
    let (mut document, chosen) = (Document::default(), &curve.candidates[curve.chosen]);
    document.line(format!("Cross-validation over {} folds, {split}.", chosen.scores.len()));
    let row = |(at, candidate): (usize, &lr_model::CandidateScore)| {
        let mark = if at == curve.chosen {
            "chosen"
        } else if at == curve.best {
            "best"
        } else {
            ""
        };
        vec![
            format_number(candidate.c),
            candidate.l1_ratio.to_string(),
            format_number(candidate.score),
            format_number(candidate.std_error),
            mark.into(),
        ]
    };
    document.table(
        ["C", "L1 ratio", &curve.metric.to_string(), "std. error", ""],
        curve.candidates.iter().enumerate().map(row),
    );
    document.line(format!(
        "Chose C = {} and an L1 ratio of {}, and fitted all these rows with them.",
        format_number(chosen.c),
        chosen.l1_ratio
    ));
    if curve.candidates.iter().all(|other| other.c <= chosen.c)
        && curve.candidates.iter().any(|other| other.c < chosen.c)
    {
        document.line("That is the largest C that was tried, so a larger may be better still.");
    }
    if let Some(report) = &curve.unconverged_report {
        document.line(format!("In one fold or more, {report}"));
    }
    document
}

/// A row for each C, with the coefficients that end largest, in the columns' own units.
pub fn render_path(cs: &[f64], models: &[Pipeline]) -> Document {
    const MAX_COLUMNS: usize = 12;
    let mut document = Document::default();
    let Some(last) = models.last() else { return document };
    let (terms, names) = (last.terms(), last.list_output_names());
    let indices = largest_terms(last, MAX_COLUMNS.div_ceil(names.len()))
        .into_iter()
        .flat_map(|j| j * names.len()..(j + 1) * names.len());
    let shown = Vec::from_iter(indices.take(MAX_COLUMNS));
    let row = |(&c, model): (&f64, &Pipeline)| {
        let (w, _) = model.compute_unstandardized_coefficients();
        Vec::from_iter(
            [format_number(c), w.iter().filter(|w| **w != 0.0).count().to_string()]
                .into_iter()
                .chain(shown.iter().map(|&at| format_number(w[at]))),
        )
    };
    let header = shown.iter().map(|&at| crate::plots::coefficient_name(&terms, &names, at));
    document.table(
        ["C".into(), "non-zero".into()].into_iter().chain(header),
        cs.iter().zip(models).map(row),
    );
    if shown.len() < terms.len() * names.len() {
        document.line(format!(
            "Shown: {} of {} coefficients. The JSON output has all of them.",
            shown.len(),
            terms.len() * names.len()
        ));
    }
    document
}
