//! The examples of version 0.1.0's manual and crate front pages, which must keep working.

mod own_solver;
mod poisson;
mod robust_line;

#[test]
fn cli_front_page() {
    assert_eq!(lr_cli::run(["lrkit", "--version"].map(Into::into)), 0);
}

#[test]
fn cluster_front_page() -> std::result::Result<(), lr_cluster::Error> {
    use lr_cluster::{KMeans, Points, silhouette};

    let points = Points::new(&[[0.0], [2.0], [10.0], [11.0], [12.0]])?;
    let outcome = KMeans::new(2).fit(&points)?;
    assert_eq!((&outcome.centres[..], outcome.inertia), (&[11.0, 1.0][..], 4.0));
    assert!(silhouette(&points, &outcome.labels, usize::MAX)? > 0.8);
    Ok(())
}

#[test]
fn core_front_page() -> std::result::Result<(), lr_core::Error> {
    use lr_core::{Objective, Point, Result};

    struct Parabola;

    impl Objective for Parabola {
        fn dimension(&self) -> usize {
            1
        }
        fn evaluate(&self, at: &mut Point) -> Result<()> {
            at.value = (at.w[0] - 3.0).powi(2);
            at.gradient[0] = 2.0 * (at.w[0] - 3.0);
            Ok(())
        }
    }

    assert_eq!(Point::evaluated(&Parabola, vec![1.0])?.gradient, [-4.0]);
    Ok(())
}

#[test]
fn data_front_page() -> std::result::Result<(), lr_data::Error> {
    use lr_data::{Conventions, Table, Text};

    let text = Text::decode("pets.csv", b"kind;kg\ncat;4,5\ndog;NA\n".to_vec());
    let table = Table::parse(&text, &Conventions::default(), |_| false)?;
    let kg = table.numbers(table.column("kg")?)?;
    assert!(kg[0] == 4.5 && kg[1].is_nan());
    Ok(())
}

#[test]
fn loss_front_page() -> std::result::Result<(), lr_core::Error> {
    use lr_core::Point;
    use lr_loss::{Block, LinearObjective, Logistic};
    use lr_matrix::{Design, Matrix};

    let x = Matrix::from(&[[-1.0], [1.0]]);
    let block = Block::new(Design::new(&x, false), &[0.0, 1.0])?;
    let at = Point::evaluated(&LinearObjective::new(block, &Logistic)?, vec![0.0])?;
    assert_eq!(at.gradient, [-1.0]);
    Ok(())
}

#[test]
fn matrix_front_page() -> std::result::Result<(), lr_matrix::Error> {
    use lr_matrix::Matrix;

    let x = Matrix::by_rows(&[1.0, 2.0, 3.0, 4.0], 2, 2)?;
    assert_eq!(x.affine(&[10.0, 1.0], &[0.5]), [12.5, 34.5]);
    Ok(())
}

#[test]
fn metrics_front_page() -> std::result::Result<(), lr_metrics::Error> {
    use lr_metrics::{Rows, Tally};

    let mut tally = Tally::new(2);
    let probabilities = [0.9, 0.1, 0.6, 0.4, 0.65, 0.35, 0.2, 0.8];
    tally.add(&Rows {
        labels: &[0, 0, 1, 1],
        probabilities: &probabilities,
        predictions: &[0, 0, 0, 1],
        weights: None,
    })?;
    let scores = tally.finish()?;
    assert_eq!((scores.accuracy, scores.auc), (0.75, Some(0.75)));
    Ok(())
}

#[test]
fn model_front_page() -> std::result::Result<(), Box<dyn std::error::Error>> {
    use lr_model::LogisticRegression;

    let x = [[0.5, 1.0], [1.0, 0.0], [2.5, 1.0], [3.0, 0.0], [1.5, 1.0], [2.0, 0.0]];
    let y = ["fail", "fail", "pass", "pass", "pass", "fail"];
    let model = LogisticRegression::new().c(10.0).l1_ratio(0.5).fit(&x, &y)?;

    assert!(model.report().gap <= 1e-8);
    assert_eq!(model.predict(&[[3.0, 1.0]])?, ["pass"]);
    Ok(())
}

#[test]
fn multiclass_front_page() -> std::result::Result<(), lr_multiclass::Error> {
    use lr_multiclass::{Learner, Strategy, Task};

    /// Scores every row with the log-odds of the classes' counts.
    struct Counts([f64; 3]);

    impl Learner for Counts {
        type Model = f64;
        fn fit(&self, task: Task) -> lr_multiclass::Result<f64> {
            let side = |target| {
                (0..3)
                    .filter(|&class| task.target(class) == Some(target))
                    .map(|class| self.0[class as usize])
                    .sum::<f64>()
            };
            Ok((side(1) / side(0)).ln())
        }
    }

    let scores = Strategy::Ovo.fit(&Counts([1.0, 2.0, 7.0]), 3)?;
    let mut logits = [0.0; 3];
    Strategy::Ovo.logits(&scores, &mut logits);
    assert!((logits[2].exp() - 0.7).abs() < 1e-9);
    Ok(())
}

#[test]
fn optim_front_page() -> std::result::Result<(), lr_optim::Error> {
    use lr_optim::{Driver, Lbfgs, Objective, Penalty, Point, Result, Status};

    struct Bowl;

    impl Objective for Bowl {
        fn dimension(&self) -> usize {
            1
        }
        fn evaluate(&self, at: &mut Point) -> Result<()> {
            (at.value, at.gradient[0]) = ((at.w[0] - 2.0).cosh(), (at.w[0] - 2.0).sinh());
            Ok(())
        }
    }

    let outcome =
        Driver::default().minimize(&Lbfgs::default(), &Bowl, &Penalty::none(1), vec![0.0])?;
    assert_eq!(outcome.status, Status::Converged);
    assert!((outcome.w[0] - 2.0).abs() < 1e-7);
    Ok(())
}

#[test]
fn pipeline_front_page() -> std::result::Result<(), Box<dyn std::error::Error>> {
    use lr_data::Text;
    use lr_model::LogisticRegression;
    use lr_pipeline::{Reading, Recipe, Training};

    let csv = "hours,course,passed\n1,art,no\n2,law,no\n3,art,yes\n5,law,yes\n2,art,yes\n";
    let text = Text::decode("exams.csv", csv.into());
    let training =
        Training::read(&text, &Recipe { target: Some("passed".into()), ..Recipe::default() })?;
    let pipeline = training.fit(&LogisticRegression::new())?;

    let new = Text::decode("new.csv", "course,hours\nlaw,6\n".into());
    let predictions = pipeline.predict(&new, &Reading::default())?;
    assert_eq!(pipeline.model().classes()[predictions.classes[0] as usize], "yes");
    Ok(())
}

#[test]
fn report_front_page() {
    let mut document = lr_report::Document::default();
    document.line("<b> stays text");
    assert!(document.html().contains("&lt;b&gt; stays text"));
}

#[test]
fn stats_front_page() -> std::result::Result<(), lr_core::Error> {
    use lr_loss::{Block, LinearObjective, Logistic};
    use lr_matrix::{Design, Matrix};
    use lr_stats::{Errors, Estimator, Fit};

    let x = Matrix::from(&[[0.0], [0.0], [1.0], [1.0]]);
    let rows = Block::new(Design::new(&x, true), &[1.0, 0.0, 1.0, 0.0])?;
    let objective = LinearObjective::new(rows.weights(&[2.0, 6.0, 3.0, 1.0])?, &Logistic)?;
    let fit = Fit::new(&objective, &[7.0, 5.0], Estimator::MaximumLikelihood)?;

    let slope = fit.covariance(Errors::Model)?.estimates(&[vec![1.0, 0.0]])[0].unwrap();
    assert!((slope.value - 9_f64.ln()).abs() < 1e-10 && (slope.error - 2_f64.sqrt()).abs() < 1e-10);
    Ok(())
}

#[test]
fn testkit_front_page() {
    use lr_optim::NewtonCg;
    use lr_testkit::{Contract, check_solver};

    check_solver(&NewtonCg::default(), &Contract::default()).unwrap();
}

#[test]
fn readme_example() {
    use lr_model::LogisticRegression;

    let (x, y) = ([[0.5], [1.0], [2.5], [3.0]], ["fail", "fail", "pass", "pass"]);
    let model = LogisticRegression::new().c(10.0).l1_ratio(0.5).fit(&x, &y).unwrap();
    assert_eq!(model.predict(&[[2.8]]).unwrap(), ["pass"]);
}

#[test]
fn extending_example() {
    use lr_optim::{LineSearch, Objective, Penalty, Point, Result, Run, Solver, Step};

    struct Steepest;
    struct SteepestRun<'a>(LineSearch<'a>);

    impl Solver for Steepest {
        fn name(&self) -> &str {
            "steepest"
        }

        fn start<'a>(
            &'a self,
            f: &'a dyn Objective,
            _: &Penalty,
            _: &Point,
        ) -> Result<Box<dyn Run + 'a>> {
            Ok(Box::new(SteepestRun(LineSearch::new(f))))
        }
    }

    impl Run for SteepestRun<'_> {
        fn step(&mut self, at: &mut Point, penalty: &Penalty) -> Result<Step> {
            let downhill = |j| -penalty.term(j).steepest(at.w[j], at.gradient[j]);
            let direction: Vec<f64> = (0..at.w.len()).map(downhill).collect();
            self.0.along(at, penalty, &direction)
        }
    }

    lr_testkit::check_solver(&Steepest, &lr_testkit::Contract { tolerance: 1e-6 }).unwrap();
    let _estimator = lr_model::LogisticRegression::new().custom_solver(Steepest);
}

#[test]
fn production_example() -> std::result::Result<(), lr_pipeline::Error> {
    use lr_model::LogisticRegression;
    use lr_pipeline::{Recipe, Training};

    let text = lr_data::Text::decode(
        "exams.csv",
        "hours,course,passed\n1,art,no\n2,law,no\n3,art,yes\n5,law,yes\n".into(),
    );
    let recipe = Recipe { target: Some("passed".into()), ..Recipe::default() };
    // A service would call `Pipeline::load`.
    let scorer = Training::read(&text, &recipe)?.fit(&LogisticRegression::new())?.scorer()?;

    let mut probabilities = [0.0; 2];
    scorer.score(&[4.0], &["law"], &mut probabilities)?;
    assert!(probabilities[1] > 0.5);
    Ok(())
}
