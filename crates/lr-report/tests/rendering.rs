//! Documents, numbers and comparisons, as they are rendered.

use lr_model::{Dataset, LogisticRegression, Method, Tuning};
use lr_optim::{Comparison, GradientDescent, Objective, Penalty, Point, Run, Solver};
use lr_report::{Document, format_count, format_number, plots};

/// A user's solver, whose name needs escaping.
struct CustomSolver(GradientDescent);

impl Solver for CustomSolver {
    fn name(&self) -> &str {
        "mine, <b>"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        penalty: &Penalty,
        point: &Point,
    ) -> lr_optim::Result<Box<dyn Run + 'a>> {
        self.0.start(objective, penalty, point)
    }
}

fn compare_solvers(seed_count: u64) -> Comparison {
    let x = Vec::from_iter((0..60).map(f64::from).map(|i| [i.sin(), (0.37 * i).cos()]));
    let y = Vec::from_iter((0..60).map(|i| i % 3 == 0));
    let solvers: [&dyn Solver; 2] =
        [&Method::Saga.build(&Tuning::default()), &CustomSolver(GradientDescent::default())];
    LogisticRegression::new()
        .compare_over_seeds(&Dataset::new(&x, &y).unwrap(), &solvers, seed_count)
        .unwrap()
}

#[test]
fn custom_solver_joins_the_table_the_json_the_traces_and_the_plot() {
    let comparison = compare_solvers(1);
    let table = lr_report::render_comparison(&comparison).text();
    assert!(
        table.lines().any(|line| line.contains("mine, <b>") && line.contains("converged")),
        "{table}"
    );
    assert_eq!(lr_report::comparison_to_json(&comparison)["solvers"][1]["name"], "mine, <b>");
    let mut traces = Vec::new();
    lr_report::write_traces(&comparison, &mut traces).unwrap();
    let records =
        Vec::from_iter(csv::Reader::from_reader(&traces[..]).into_records().map(Result::unwrap));
    let history = &comparison.entries[1].outcome.as_ref().unwrap().history;
    assert_eq!(records.iter().filter(|record| &record[0] == "mine, <b>").count(), history.len());
    let svg = plots::comparison(&comparison);
    assert!(svg.contains("mine, &lt;b&gt;") && !svg.contains("<b>"));
}

#[test]
fn only_a_random_solver_is_repeated_and_its_repeats_are_a_band() {
    let comparison = compare_solvers(4);
    assert_eq!(Vec::from_iter(comparison.entries.iter().map(|entry| entry.runs().count())), [4, 1]);
    let mut traces = Vec::new();
    lr_report::write_traces(&comparison, &mut traces).unwrap();
    let mut reader = csv::Reader::from_reader(&traces[..]);
    assert_eq!(&reader.headers().unwrap()[9], "repeat");
    assert!(reader.records().any(|record| &record.unwrap()[9] == "3"));
    let count_bands = |comparison| plots::comparison(comparison).matches("opacity=\"0.2").count();
    assert_eq!((count_bands(&comparison), count_bands(&compare_solvers(1))), (2, 0));
}

#[test]
fn users_text_is_escaped_in_html_and_in_a_terminal() {
    let mut document = Document::default();
    document.heading("<script>");
    document.table(["name", "value"], [vec!["a\u{1b}[2J&".into(), "1".into()]]);
    let (page, text) = (document.page("</title>"), document.text());
    assert!(
        page.contains("&lt;script&gt;")
            && page.contains("&lt;/title&gt;")
            && page.contains("&amp;")
    );
    assert!(text.contains("a\\u{1b}[2J&") && !text.contains('\u{1b}'));
}

#[test]
fn numbers_have_five_significant_digits_and_counts_agree_with_their_nouns() {
    let actual = [0.0, -1.234_567, 123.456_7, 0.001_234_567, 1.234_567e-7].map(format_number);
    assert_eq!(actual, ["0", "-1.2346", "123.46", "0.0012346", "1.2346e-7"]);
    assert_eq!([1, 2].map(|count| format_count(count, "row")), ["1 row", "2 rows"]);
}
