//! Online updates keep a model's bounds, intercept setting and penalty.

use lr_model::{
    ColumnRegularization, Dataset, Error, Intercept, Linear, LogisticRegression, Matrix, Model,
    OnlineModel, Resample, Sampling, Strategy,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const COLUMN_COUNT: usize = 6;
const UNBOUNDED: (f64, f64) = (f64::NEG_INFINITY, f64::INFINITY);

/// Rows whose log-odds are `1 + 2·x₀ − 2·x₁`. The other columns are noise.
fn generate_rows(seed: u64, row_count: usize) -> (Vec<f64>, Vec<u32>) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let x = Vec::from_iter((0..row_count * COLUMN_COUNT).map(|_| random.random_range(-1.5..1.5)));
    let draw_label = |row: &[f64]| {
        u32::from(random.random_bool(1.0 / (1.0 + (2.0 * row[1] - 2.0 * row[0] - 1.0).exp())))
    };
    let y = x.chunks(COLUMN_COUNT).map(draw_label).collect();
    (x, y)
}

fn to_dataset<'a>((x, y): &'a (Vec<f64>, Vec<u32>)) -> Dataset<'a, u32> {
    Dataset::new(Matrix::by_rows(x, y.len(), COLUMN_COUNT).unwrap(), y).unwrap()
}

/// Fits with `options`, and then updates with default options, reloading in between.
fn fit_and_update(options: &LogisticRegression) -> (Model<u32>, Model<u32>) {
    let reload = |model: &Model<u32>| -> Model<u32> {
        serde_json::from_str(&serde_json::to_string(model).unwrap()).unwrap()
    };
    let batch_model = options.fit_dataset(&to_dataset(&generate_rows(0, 1000))).unwrap();
    let mut online = LogisticRegression::new().continue_online(reload(&batch_model)).unwrap();
    for seed in 1..3 {
        online.update(&to_dataset(&generate_rows(seed, 500))).unwrap();
        online = OnlineModel::resume(reload(&online.model()), online.state().clone()).unwrap();
    }
    assert_ne!(online.model().linear(), batch_model.linear());
    (batch_model, online.model())
}

#[test]
fn bounds_hold_after_updates() {
    let mut bounds = [UNBOUNDED; COLUMN_COUNT];
    (bounds[0], bounds[1], bounds[2]) = ((0.0, 0.5), (0.0, f64::INFINITY), (0.25, 0.25));
    let options = LogisticRegression::new().bounds(bounds);
    // The data pull both of the first two coefficients past a bound.
    let coefficients = fit_and_update(&options).1.linear().coefficients().to_vec();
    assert_eq!(coefficients[..3], [0.5, 0.0, 0.25]);

    let mut online = options.start_online(vec![0, 1], COLUMN_COUNT).unwrap();
    assert_eq!(online.model().linear().coefficients()[2], 0.25);
    online.update(&to_dataset(&generate_rows(1, 1000))).unwrap();
    assert_eq!(online.model().linear().coefficients()[..3], [0.5, 0.0, 0.25]);
}

#[test]
fn new_bounds_and_added_columns_clamp_coefficients_that_no_row_touches() {
    let linear = Linear::new(Strategy::Multinomial, 2, vec![-1.0], vec![0.0]).unwrap();
    let model = Model::from_linear(vec![0, 1], linear).unwrap();
    let mut online = LogisticRegression::new().bounds([(0.0, 1.0)]).continue_online(model).unwrap();
    let settings = ColumnRegularization { bounds: (2.0, 3.0), ..ColumnRegularization::default() };
    online.add_regularized_columns(&[0.0, 4.0], settings).unwrap();
    online.add_columns(&[-5.0]).unwrap();
    assert_eq!(online.model().linear().coefficients(), [0.0, 2.0, 3.0, -5.0]);
}

#[test]
fn a_model_with_no_intercept_gains_none() {
    let (_, model) = fit_and_update(&LogisticRegression::new().intercept(Intercept::None));
    assert_eq!(model.intercepts(), [0.0]);
    assert_eq!(model.regularization().unwrap().intercept(), Intercept::None);
}

#[test]
fn an_l1_model_stays_sparse_except_in_an_unpenalized_column() {
    let options = LogisticRegression::new().c(0.015).l1_ratio(1.0);
    let (batch_model, model) = fit_and_update(&options.penalty_factors([1., 1., 0., 1., 1., 1.]));
    for model in [batch_model, model] {
        let is_zero = Vec::from_iter(model.linear().coefficients().iter().map(|&w| w == 0.0));
        assert_eq!(is_zero, [false, false, false, true, true, true]);
    }
}

#[test]
fn a_penalized_intercept_stays_penalized() {
    let options = LogisticRegression::new().l1_ratio(1.0).intercept(Intercept::Penalized(1e-3));
    assert_eq!(fit_and_update(&options).1.intercepts(), [0.0]);
}

#[test]
fn each_model_of_a_path_stores_its_c() {
    let (rows, cs) = (generate_rows(0, 100), [3.0, 0.1]);
    let models = LogisticRegression::new().path(&to_dataset(&rows), &cs).unwrap();
    assert!(models.iter().map(|model| model.regularization().unwrap().c()).eq(cs));
}

#[test]
fn the_resampling_correction_counts_in_a_model_with_no_intercept() {
    // The correction is the log-odds of the class counts, so p = 1/4 at x = 0.
    let options = LogisticRegression::new().intercept(Intercept::None);
    let sampling = Sampling { resample: Some(Resample::Under), ..Sampling::default() };
    let data = Dataset::new(&[[0.0]; 4], &[0, 0, 0, 1]).unwrap();
    let model = options.fit_ensemble(&data, sampling).unwrap().members()[0].clone();
    let mut online = options.continue_online(model).unwrap();
    online.update(&data).unwrap();
    let expected_loss = -(3.0 * 0.75_f64.ln() + 0.25_f64.ln()) / 4.0;
    assert!((online.state().log_loss().unwrap() - expected_loss).abs() < 1e-12);
}

#[test]
fn a_class_that_the_batch_lacked_is_learned_with_no_intercept() {
    let (x, y) = ([[1.0, 0.0], [-1.0, 0.0], [0.0, 1.0]], [0, 1, 2]);
    for strategy in [Strategy::Multinomial, Strategy::Ovr, Strategy::Ovo] {
        let options = LogisticRegression::new().intercept(Intercept::None).strategy(strategy);
        let data = Dataset::new(&x, &y).unwrap();
        let model = options.fit_dataset(&data.clone().weights(&[1.0, 1.0, 0.0])).unwrap();
        let mut online = options.continue_online(model).unwrap();
        (0..20).for_each(|_| online.update(&data).unwrap());
        assert_eq!(online.model().intercepts(), [0.0; 3]);
        assert_eq!(online.model().predict(&x).unwrap(), y, "{strategy}");
    }
}

#[test]
fn a_first_value_near_zero_does_not_move_an_unpenalized_coefficient_far() {
    let options = LogisticRegression::new().no_penalty();
    let model = options.fit_dataset(&to_dataset(&generate_rows(0, 200))).unwrap();
    let mut online = options.continue_online(model.clone()).unwrap();
    online.update(&to_dataset(&(vec![1e-4; COLUMN_COUNT], vec![0]))).unwrap();
    // Refitting with that row would move a coefficient by about 1/200.
    assert!((online.model().coefficients() - model.coefficients()).amax() < 0.01);
}

#[test]
fn a_value_that_overflows_is_an_error_and_leaves_the_model_finite() {
    let mut online = LogisticRegression::new().start_online(vec![0, 1], 1).unwrap();
    let result = online.update(&Dataset::new(&[[1.0], [1e200]], &[1, 0]).unwrap());
    assert_eq!(result, Err(Error::Overflow { row: 1 }));
    assert!(online.model().linear().coefficients()[0].is_finite());
    online.state().validate(online.model().linear()).unwrap();
}

#[test]
fn a_linear_predictor_that_overflows_is_an_error_and_never_nan() {
    let linear = Linear::new(Strategy::Multinomial, 3, vec![1e300, 0.0, 0.0], vec![0.0; 3]);
    let model = Model::from_linear(vec![0, 1, 2], linear.unwrap()).unwrap();
    assert_eq!(model.predict_proba(&[[1.0], [1e300]]), Err(Error::Overflow { row: 1 }));
}

#[test]
fn dense_and_sparse_rows_give_the_same_bits() {
    let (mut x, mut y) = generate_rows(0, 400);
    // Zeros, a third class, and a column that first appears late.
    x.iter_mut().step_by(7).for_each(|value| *value = 0.0);
    x.iter_mut().step_by(COLUMN_COUNT).take(300).for_each(|value| *value = 0.0);
    y.iter_mut().step_by(5).for_each(|label| *label = 2);
    let indptr = Vec::from_iter((0..=x.len()).step_by(COLUMN_COUNT));
    let indices = Vec::from_iter((0..x.len()).map(|index| index % COLUMN_COUNT));
    let sparse =
        Matrix::sparse(&indptr, &indices, &x, (y.len(), COLUMN_COUNT), lr_model::Order::Rows)
            .unwrap();
    let dense = Dataset::new(Matrix::by_rows(&x, y.len(), COLUMN_COUNT).unwrap(), &y).unwrap();
    let options = LogisticRegression::new().l1_ratio(0.5).c(100.0);
    let starts = [
        options.start_online(vec![0, 1, 2], COLUMN_COUNT).unwrap(),
        options.continue_online(options.fit_dataset(&dense).unwrap()).unwrap(),
    ];
    for start in starts {
        let [actual, expected] = [&dense, &Dataset::new(&sparse, &y).unwrap()].map(|data| {
            let mut online = start.clone();
            online.update(data).unwrap();
            online.state().clone()
        });
        assert_eq!(actual, expected);
    }
}
