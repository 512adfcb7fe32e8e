//! The tables of a validation, which the console and the report share.

use super::findings::FindingsTable;
use super::{figure, figure_with_interval, percent};
use crate::analysis::{Decision, HorizonCalibration, Paired, RivalComparison, Study, Subgroup};
use crate::survival::{HorizonFigures, Validation};

pub fn horizons(figures: &Validation) -> FindingsTable {
    let row = |at: &HorizonFigures| {
        [
            at.label.clone(),
            figure_with_interval(at.auc, at.auc_interval, 3),
            figure_with_interval(Some(at.brier), at.brier_interval, 4),
            figure(Some(at.brier_no_covariates), 4),
            percent(at.observed_risk),
            percent(at.expected_risk),
            figure_with_interval(Some(at.observed_risk / at.expected_risk), at.observed_over_expected_interval, 2),
        ]
    };
    let header =
        ["Horizon", "AUC", "Brier", "Without covariates", "Observed risk", "Predicted risk", "Observed/expected"];
    FindingsTable::new(header, figures.horizons.iter().map(row))
}

pub fn calibration(study: &Study) -> FindingsTable {
    let row = |at: &HorizonCalibration| {
        let errors = at.smooth.as_ref().map(|own| [own.mean_error, own.median_error, own.percentile_90_error]);
        let [mean, median, high] = errors.map_or([None; 3], |errors| errors.map(Some)).map(|error| figure(error, 3));
        [
            at.label.clone(),
            at.events.to_string(),
            figure_with_interval(at.slope, at.slope_interval, 2),
            mean,
            median,
            high,
        ]
    };
    let header =
        ["Horizon", "Events by then", "Calibration slope", "Mean error (ICI)", "Median (E50)", "90th percentile (E90)"];
    FindingsTable::new(header, study.performance.calibration.iter().map(row))
}

pub fn thresholds(study: &Study) -> FindingsTable {
    let share = |share: Option<f64>| share.map_or_else(|| figure(None, 0), percent);
    let row = |(label, at): (&String, &Decision)| {
        [
            label.clone(),
            percent(at.threshold),
            percent(at.flagged),
            share(at.sensitivity),
            share(at.specificity),
            share(at.positive_predictive_value),
            figure_with_interval(Some(at.model), Some(at.model_interval), 3),
            figure(Some(at.treat_all), 3),
        ]
    };
    let all = study.performance.calibration.iter().flat_map(|own| own.thresholds.iter().map(|at| (&own.label, at)));
    let header =
        ["Horizon", "Threshold", "Flagged", "Sensitivity", "Specificity", "PPV", "Net benefit", "Treating all"];
    FindingsTable::new(header, all.map(row))
}

/// `title` gives a column's name for people.
pub fn subgroups(study: &Study, title: impl Fn(&str) -> String) -> FindingsTable {
    let row = |group: &Subgroup| {
        let ratio = figure_with_interval(group.observed_over_expected, group.observed_over_expected_interval, 2);
        [
            format!("{}: {}", title(&group.field), group.group),
            group.rows.to_string(),
            group.events.to_string(),
            group.concordance.map_or("too few events".into(), |value| {
                figure_with_interval(Some(value), group.concordance_interval, 3)
            }),
            group.risk.as_ref().map_or("follow-up too short".into(), |risk| percent(risk.observed)),
            group.risk.as_ref().map_or_else(|| figure(None, 0), |risk| percent(risk.expected)),
            if group.is_clearly_off { format!("{ratio}, clearly off") } else { ratio },
        ]
    };
    let header = ["Subgroup", "Rows", "Events", "Concordance", "Observed risk", "Predicted risk", "Observed/expected"];
    FindingsTable::new(header, study.performance.subgroups.iter().map(row))
}

/// A sentence for each subgroup in which the predicted risk is clearly off.
pub fn subgroup_warnings(study: &Study) -> impl Iterator<Item = String> {
    study.performance.subgroups.iter().filter(|group| group.is_clearly_off).filter_map(|group| {
        let (risk, horizon) = (group.risk.as_ref()?, &study.performance.subgroup_horizon);
        let (predicted, observed) = (percent(risk.expected), percent(risk.observed));
        Some(format!(
            "where {} is {}, the risk at {horizon} is clearly off: {predicted} predicted, {observed} observed",
            group.field, group.group
        ))
    })
}

/// The paired figures, and the patients who cross each threshold.
pub fn against(found: &RivalComparison) -> [FindingsTable; 2] {
    let mut figures =
        vec![("Concordance".to_owned(), found.concordance.as_ref()), ("CRPS".to_owned(), found.crps.as_ref())];
    for at in &found.horizons {
        figures.extend([
            (format!("AUC at {}", at.label), at.auc.as_ref()),
            (format!("Brier at {}", at.label), at.brier.as_ref()),
        ]);
        let benefit = at
            .thresholds
            .iter()
            .map(|own| (format!("Net benefit at {}, {}", at.label, percent(own.threshold)), Some(&own.net_benefit)));
        figures.extend(benefit);
    }
    let row = |(name, paired): (String, Option<&Paired>)| {
        let Paired { model, other, difference, interval } = paired?;
        Some([
            name,
            figure(Some(*model), 4),
            figure(Some(*other), 4),
            figure_with_interval(Some(*difference), Some(*interval), 4),
        ])
    };
    let crossing = found.horizons.iter().flat_map(|at| {
        at.thresholds.iter().map(|own| {
            let counted = |rows: usize, events: usize| format!("{rows} ({events} with the event)");
            [
                at.label.clone(),
                percent(own.threshold),
                counted(own.moved_up, own.moved_up_with_event),
                counted(own.moved_down, own.moved_down_with_event),
            ]
        })
    });
    [
        FindingsTable::new(["Figure", "This model", "The other", "Difference"], figures.into_iter().filter_map(row)),
        FindingsTable::new(["Horizon", "Threshold", "Flagged by this model only", "By the other only"], crossing),
    ]
}
