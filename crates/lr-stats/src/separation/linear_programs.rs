//! The two linear programs of separation. Each row of a matrix is a margin's slope in the unknowns.

use clarabel::algebra::CscMatrix;
use clarabel::solver::{DefaultSettings, DefaultSolver, IPSolver, NonnegativeConeT, SolverStatus};

/// Unknowns that give as many margins as they can a value of at least one, and none a negative one.
/// It maximises `Σt` for `0 ≤ t ≤ 1` and `margins ≥ t`.
pub fn maximize_separated_count(margins: &[Vec<f64>], unknowns: usize) -> Option<Vec<f64>> {
    let mut program = Program::new(unknowns, margins.len(), -1.0);
    for (t, margin) in (unknowns..).zip(margins) {
        program.add_upper_bound(scale_row(-1.0, margin).chain([(t, 1.0)]), 0.0);
        program.add_upper_bound([(t, 1.0)], 1.0);
        program.add_upper_bound([(t, -1.0)], 0.0);
    }
    program.solve()
}

/// Unknowns that give every margin a value of at least one, with the least `Σ|coefficients|`.
pub fn minimize_l1_norm(
    margins: &[Vec<f64>],
    coefficients: &[Vec<f64>],
    unknowns: usize,
) -> Option<Vec<f64>> {
    let mut program = Program::new(unknowns, coefficients.len(), 1.0);
    margins.iter().for_each(|margin| program.add_upper_bound(scale_row(-1.0, margin), -1.0));
    for (size, coefficient) in (unknowns..).zip(coefficients) {
        for sign in [1.0, -1.0] {
            program.add_upper_bound(scale_row(sign, coefficient).chain([(size, -1.0)]), 0.0);
        }
    }
    program.solve()
}

fn scale_row(factor: f64, row: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    row.iter().map(move |value| factor * value).enumerate().filter(|(_, value)| *value != 0.0)
}

/// Minimises a multiple of the sum of some helpers, which follow the unknowns.
struct Program {
    unknowns: usize,
    costs: Vec<f64>,
    rows: Vec<usize>,
    columns: Vec<usize>,
    values: Vec<f64>,
    limits: Vec<f64>,
}

impl Program {
    fn new(unknowns: usize, helpers: usize, cost: f64) -> Self {
        let costs = [vec![0.0; unknowns], vec![cost; helpers]].concat();
        Self { unknowns, costs, rows: vec![], columns: vec![], values: vec![], limits: vec![] }
    }

    fn add_upper_bound(&mut self, entries: impl IntoIterator<Item = (usize, f64)>, limit: f64) {
        for (column, value) in entries {
            self.rows.push(self.limits.len());
            self.columns.push(column);
            self.values.push(value);
        }
        self.limits.push(limit);
    }

    fn solve(self) -> Option<Vec<f64>> {
        let (height, size) = (self.limits.len(), self.costs.len());
        let mut solver = DefaultSolver::new(
            &CscMatrix::zeros((size, size)),
            &self.costs,
            &CscMatrix::new_from_triplets(height, size, self.rows, self.columns, self.values),
            &self.limits,
            &[NonnegativeConeT(height)],
            DefaultSettings { verbose: false, ..DefaultSettings::default() },
        )
        .ok()?;
        solver.solve();
        matches!(solver.solution.status, SolverStatus::Solved | SolverStatus::AlmostSolved)
            .then(|| solver.solution.x[..self.unknowns].to_vec())
    }
}
