//! The additive model and the curve's fit against naive twins.

use nalgebra::{DMatrix, DVector};

use super::additive::{self, Penalty};
use super::additive_terms::BinnedField;
use super::curve_fit::{self, Coefficients, CurveData, RowRisks};
use super::scoring;
use crate::TrainOptions;
use crate::model::CalibrationBounds;
use crate::survival::Outcome;
use crate::test_support::{PBC, VETERAN, assert_near, cohort, model, only};

/// Newton's method on Breslow's partial likelihood, with every risk set summed afresh. `ridge` takes a column and its
/// coefficient.
fn naive_ridge_cox(outcomes: &[Outcome], x: &DMatrix<f64>, ridge: impl Fn(usize, f64) -> f64) -> DVector<f64> {
    let mut coefficients = DVector::zeros(x.ncols());
    for _ in 0..25 {
        let risks = (x * &coefficients).map(f64::exp);
        let ridges = DVector::from_fn(x.ncols(), |column, _| ridge(column, coefficients[column]));
        let (mut score, mut information) = (-ridges.component_mul(&coefficients), DMatrix::from_diagonal(&ridges));
        for (row, outcome) in outcomes.iter().enumerate().filter(|(_, outcome)| outcome.is_event()) {
            let at_risk =
                DVector::from_fn(
                    x.nrows(),
                    |other, _| if outcomes[other].time >= outcome.time { risks[other] } else { 0.0 },
                );
            let shares = &at_risk / at_risk.sum();
            let mean = x.tr_mul(&shares);
            score += x.row(row).transpose() - &mean;
            let weighted = DMatrix::from_fn(x.nrows(), x.ncols(), |other, column| shares[other] * x[(other, column)]);
            information += x.tr_mul(&weighted) - &mean * mean.transpose();
        }
        coefficients += information.try_inverse().unwrap() * score;
    }
    coefficients
}

#[test]
fn the_additive_model_and_each_of_its_folds_agree_with_a_naive_penalised_cox_fit() {
    let veteran = only(&cohort(VETERAN), &["age", "celltype", "karno", "trt"]);
    let binned =
        || Vec::from_iter((0..4).map(|at| BinnedField::new(&veteran.fields[at], &veteran.columns[at], None, None)));
    let penalty = Penalty { ridges: [10.0, 20.0, 40.0], least_z: 0.0 };
    // Each column of the design, with the position of its ridge.
    let mut columns: Vec<(usize, Vec<f64>)> = Vec::new();
    for field in binned() {
        let by_row = |of_bin: &dyn Fn(usize) -> f32| field.bins.iter().map(|&bin| of_bin(bin.into()).into()).collect();
        columns.extend(field.shapes.iter().enumerate().map(|(at, shape)| (at, by_row(&|bin| shape[bin]))));
        let levels = 0..if field.shapes.is_empty() { field.rows.len() } else { 0 };
        columns.extend(levels.map(|level| (0, by_row(&|bin| if bin == level { additive::INDICATOR } else { 0.0 }))));
    }
    let x = DMatrix::from_fn(veteran.rows(), columns.len(), |row, column| columns[column].1[row]);
    let ridge = |column: usize, coefficient: f64| {
        let ridge = f64::from(penalty.ridges[columns[column].0]);
        ridge / (1.0 + f64::from(additive::TAIL_WEIGHT) * ridge * coefficient * coefficient)
    };
    let naive_scores = |rows: Vec<usize>| {
        let outcomes: Vec<Outcome> = rows.iter().map(|&row| veteran.outcomes[row]).collect();
        let scores = &x * naive_ridge_cox(&outcomes, &x.select_rows(&rows), ridge);
        scores.add_scalar(-scores.mean())
    };

    let fit = additive::fit_binned(&veteran, binned(), penalty);
    let (effects, naive) = (fit.effects(), naive_scores((0..137).collect()));
    assert!(naive.amax() > 1.0);
    for row in 0..137 {
        assert_near(
            effects.iter().zip(veteran.row(row)).map(|(effect, value)| effect.at(value)).sum(),
            naive[row],
            0.01,
        );
    }
    for fold in [0, 3, 6] {
        let naive = naive_scores((0..137).filter(|row| row % 7 != fold).collect());
        for row in (fold..137).step_by(7) {
            assert_near((0..4).map(|field| fit.effect_without(row, field, row)).sum(), naive[row], 0.01);
        }
    }
}

#[test]
fn the_curves_coefficients_solve_the_equations_of_a_naive_twin() {
    let pbc = only(&cohort(PBC), &["age", "albumin", "bili", "edema"]);
    let model = model(&pbc, TrainOptions { trees: Some(60), ..Default::default() });
    let (times, table) = (scoring::calibration_times(&model.card), &model.card.life_table);
    let unseen =
        scoring::forest_out_of_bag(&model, &pbc, None, scoring::window(&model, &times)).unwrap().causes.remove(0);
    let bounds =
        CalibrationBounds { cohort_share: 0.02, min_forest_survival: 1e-6, max_log_hazard: 6.0, max_log_risk: 50.0 };
    let data = CurveData::new(&unseen.forest, &unseen.parts, table, &times, &bounds);
    let (log_risks, is_used) = (&unseen.forest.log_risks, |row: usize| row % 5 != 2);
    let found = data.fit(&RowRisks::new(log_risks, |row| f64::from(u8::from(is_used(row)))), curve_fit::PRIOR.into());

    // Binomial regression of the status at each time. A row that was censored before then has, as its status, the
    // model's own chance of an event since.
    let cohort_hazard = |time: f64| table.nelson_aalen()[table.step(time)];
    let score = |coefficients: &Coefficients| -> Coefficients {
        let mut score = (Coefficients::from(curve_fit::PRIOR) - coefficients)
            .component_mul(&Coefficients::from(curve_fit::PRIOR_PRECISIONS));
        for (row, outcome) in unseen.forest.outcomes.iter().enumerate().filter(|(row, _)| is_used(*row)) {
            let terms = |at: usize| {
                let forest = 0.02 * cohort_hazard(times[at]) - f64::from(unseen.forest.curve(row)[at]).ln();
                let shape = forest.ln() - log_risks[row] - data.pivot;
                Coefficients::from([1.0, log_risks[row], shape, cohort_hazard(times[at]).ln() - data.pivot])
            };
            let hazard = |at: usize| (data.pivot + coefficients.dot(&terms(at))).exp();
            for at in 0..times.len() {
                let status = match outcome.is_event() {
                    _ if outcome.time > times[at] => 0.0,
                    true => 1.0,
                    false => {
                        let next = times.partition_point(|&time| time < outcome.time);
                        let (own, of_cohort) =
                            next.checked_sub(1).map_or((0.0, 0.0), |at| (hazard(at), cohort_hazard(times[at])));
                        let share =
                            (cohort_hazard(outcome.time) - of_cohort) / (cohort_hazard(times[next]) - of_cohort);
                        1.0 - (own + share * (hazard(next) - own) - hazard(at)).exp()
                    }
                };
                let risk = 1.0 - (-hazard(at)).exp();
                score += terms(at) * (status - risk) * hazard(at) / risk / times.len() as f64;
            }
        }
        score
    };
    assert!(score(&curve_fit::PRIOR.into()).amax() > 5.0);
    assert!(score(&found).amax() < 0.3, "{}", score(&found));
}
