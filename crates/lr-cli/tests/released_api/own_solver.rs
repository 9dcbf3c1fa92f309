//! A solver of your own, from public items alone: it passes the contract, then fits one-vs-one.

use lr_model::{LogisticRegression, Strategy};
use lr_optim::{LineSearch, Objective, Penalty, Point, Result, Run, Solver, Step};
use lr_testkit::{Contract, Spec, check_solver};

/// Proximal gradient steps whose length is Barzilai and Borwein's estimate of the curvature.
struct Spectral;

struct SpectralRun<'a> {
    line_search: LineSearch<'a>,
    curvature: f64,
}

impl Solver for Spectral {
    fn name(&self) -> &str {
        "spectral"
    }

    fn start<'a>(
        &'a self,
        objective: &'a dyn Objective,
        _: &Penalty,
        _: &Point,
    ) -> Result<Box<dyn Run + 'a>> {
        Ok(Box::new(SpectralRun { line_search: LineSearch::new(objective), curvature: 1.0 }))
    }
}

impl Run for SpectralRun<'_> {
    fn step(&mut self, at: &mut Point, penalty: &Penalty) -> Result<Step> {
        let pulls = at.w.iter().zip(&at.gradient).map(|(w, slope)| self.curvature * w - slope);
        let target: Vec<f64> = penalty
            .terms()
            .zip(pulls)
            .map(|(term, pull)| term.minimiser(pull, self.curvature))
            .collect();
        let step = self.line_search.toward(at, penalty, &target)?;

        let (before, mut turn, mut length) = (self.line_search.previous(), 0.0, 0.0);
        for j in 0..at.w.len() {
            turn += (at.w[j] - before.w[j]) * (at.gradient[j] - before.gradient[j]);
            length += (at.w[j] - before.w[j]).powi(2);
        }
        self.curvature = f64::max(turn / length, 1e-10);
        Ok(step)
    }
}

#[test]
fn example_runs() -> std::result::Result<(), Box<dyn std::error::Error>> {
    println!("keeps the contract with {:?}", check_solver(&Spectral, &Contract::default())?);

    let problem = Spec { classes: 4, ..Spec::default() }.build();
    let options = LogisticRegression::new().strategy(Strategy::Ovo).custom_solver(Spectral);
    let model = options.fit(problem.matrix(), &problem.labels)?;
    println!("{}", model.report());
    assert_eq!(model.report().solver, "spectral");
    Ok(())
}
