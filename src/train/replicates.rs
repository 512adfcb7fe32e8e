//! Makes what a model needs for its intervals.

use super::additive::AdditiveFit;
use super::bags::{Bags, TILT};
use crate::cohort::Cohort;
use crate::model::{Card, GROUPS, Replicates};
use crate::survival::{cox, student_95};

/// The replicates of one cause, whose event is the cohort's. `None` if the trees are not in groups.
pub fn replicates(card: &Card, cohort: &Cohort, additive: &AdditiveFit) -> Option<Replicates> {
    let bags = Bags::new(cohort, &card.settings, card.recipe);
    let deviations = additive.deviations(cohort, &bags.halves()?, TILT);
    let design_effect = cox::design_effect(&cohort.outcomes, &vec![0.0; cohort.rows()]);
    // The spread is estimated from few groups, or from fewer clusters still.
    let reach = student_95(GROUPS.min(bags.units()).max(2) - 1);
    Some(Replicates { tilt: TILT, deviations, design_effect, level_variance: 0.0, slope_variance: 0.0, reach })
}
