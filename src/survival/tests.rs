//! Properties of the estimators, on seeded random outcomes with many ties.

use proptest::prelude::*;

use super::*;
use crate::test_support::{any_outcomes, seeded};

fn with_risks() -> impl Strategy<Value = (Vec<Outcome>, Vec<f64>)> {
    any_outcomes().prop_flat_map(|outcomes| {
        let risks = prop::collection::vec((1..6u8).prop_map(f64::from), outcomes.len());
        (Just(outcomes), risks)
    })
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn the_sweep_gives_each_time_its_own_rows_and_its_risk_set(outcomes in any_outcomes()) {
        let rows_where = |holds: &dyn Fn(&Outcome) -> bool| Vec::from_iter((0..outcomes.len()).filter(|&row| holds(&outcomes[row])));
        let mut swept = 0;
        for tied in risk_set_sweep(&outcomes) {
            prop_assert_eq!(Vec::from_iter(tied.events.clone()), rows_where(&|o| o.time == tied.time && o.is_event()));
            prop_assert_eq!(Vec::from_iter(tied.censored.clone()), rows_where(&|o| o.time == tied.time && !o.is_event()));
            prop_assert_eq!(Vec::from_iter(0..tied.events.end), rows_where(&|o| o.time >= tied.time));
            swept += tied.rows().len();
        }
        prop_assert_eq!(swept, outcomes.len());
    }

    #[test]
    fn breslows_estimate_is_the_sum_of_one_over_each_events_risk_set((outcomes, risks) in with_risks()) {
        let (table, mut breslow) = (LifeTable::new(&outcomes), Breslow::<2>::default());
        breslow.reset(table.times.len());
        for (outcome, risk) in outcomes.iter().zip(&risks) {
            let step = table.step(outcome.time);
            breslow.events[step] = breslow.events[step].map(|events| events + f64::from(u8::from(outcome.is_event())));
            breslow.leaving_risk[step] = [breslow.leaving_risk[step][0] + risk, breslow.leaving_risk[step][1] + 1.0];
        }
        breslow.estimate();
        let at_risk = |time: f64| outcomes.iter().zip(&risks).filter(|(o, _)| o.time >= time).map(|(_, risk)| risk).sum::<f64>();
        for &time in &table.times {
            let naive: f64 = outcomes.iter().filter(|o| o.is_event() && o.time <= time).map(|o| 1.0 / at_risk(o.time)).sum();
            let [weighted, plain] = breslow.cumulative_hazard[table.step(time)];
            prop_assert!((weighted - naive).abs() + (plain - table.nelson_aalen()[table.step(time)]).abs() < 1e-12);
        }
    }

    #[test]
    fn concordance_is_the_share_of_pairs_in_the_right_order_with_twins_tied(
        (outcomes, risks) in with_risks(),
        groups in 1..100u32,
    ) {
        let twins: Vec<u32> = (0..outcomes.len() as u32).map(|row| row % groups).collect();
        let (mut pairs, mut concordant) = (0.0, 0.0);
        for (first_row, first) in outcomes.iter().enumerate().filter(|(_, outcome)| outcome.is_event()) {
            let outlives = |o: &Outcome| o.time > first.time || (o.time == first.time && !o.is_event());
            for row in (0..outcomes.len()).filter(|&row| outlives(&outcomes[row])) {
                let is_tied = risks[row] == risks[first_row] || twins[row] == twins[first_row];
                pairs += 1.0;
                concordant += if is_tied { 0.5 } else { f64::from(u8::from(risks[row] < risks[first_row])) };
            }
        }
        let scores = Scores { outcomes, log_risks: risks, twins, ..Scores::default() };
        prop_assert_eq!(scores.harrell().map(|found| found.value), (pairs > 0.0).then(|| concordant / pairs));
    }
}

#[test]
fn the_median_of_an_even_number_of_events_is_the_earlier_middle_one() {
    for rows in (2..100).step_by(2) {
        let outcomes: Vec<Outcome> = (1..=rows).rev().map(|time| Outcome::new(time.into(), Status::Event)).collect();
        assert_eq!(LifeTable::new(&outcomes).median(), Some(f64::from(rows / 2)));
    }
}
