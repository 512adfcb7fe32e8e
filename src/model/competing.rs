//! The second half of a model with a competing event.

use super::{Calibration, Card, CohortSummary, Model, Settings, Tree};
use crate::survival::{Incidence, LifeTable};

/// A model of the competing event's own hazard, with the event as censoring. It has the same fields, the same training
/// rows and the same bootstrap samples as the model of the event.
#[derive(Debug, Clone, PartialEq)]
pub struct CompetingEvent {
    pub model: Model,
    /// The rising times between which the two hazards are taken to keep their proportion, when they are turned into risks.
    pub knots: Vec<f64>,
}

/// What the model of the competing event does not share with that of the event.
pub struct CompetingParts {
    pub life_table: LifeTable,
    pub calibration: Option<Calibration>,
    pub thresholds: Vec<Vec<f64>>,
    pub trees: Vec<Tree>,
    pub knots: Vec<f64>,
}

impl Settings {
    /// The settings of the competing event's forest, if there is one.
    pub(crate) fn for_competing_event(&self) -> Option<Self> {
        Some(Self { min_leaf_events: self.min_leaf_competing_events?, min_leaf_competing_events: None, ..self.clone() })
    }
}

impl Card {
    /// The card of the competing event's model. What is said of the model as a whole is left out of it.
    fn for_competing_event(&self, life_table: LifeTable, calibration: Option<Calibration>) -> Self {
        Self {
            settings: self.settings.for_competing_event().unwrap_or_else(|| self.settings.clone()),
            life_table,
            calibration,
            completeness_floor: 0.0,
            validation: None,
            risk_percentiles: Vec::new(),
            recalibrations: Vec::new(),
            cohort: CohortSummary { left_out: Vec::new(), ..self.cohort.clone() },
            ..self.clone()
        }
    }
}

impl Model {
    pub(crate) fn add_competing_event(&mut self, parts: CompetingParts) {
        let CompetingParts { life_table, calibration, thresholds, trees, knots } = parts;
        let card = self.card.for_competing_event(life_table, calibration);
        let model =
            Self { card, thresholds, trees, imputation: self.imputation.clone(), selection: None, competing: None };
        self.competing = Some(Box::new(CompetingEvent { model, knots }));
    }

    /// The model of each *cause*: of the event, and then of the competing event if there is one.
    pub(crate) fn causes(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.competing.as_ref().map(|competing| &competing.model))
    }

    /// Gives each cause its calibration, and brings the competing event's card up to date with the model's.
    pub(crate) fn set_calibrations(&mut self, calibrations: impl IntoIterator<Item = Option<Calibration>>) {
        let mut calibrations = calibrations.into_iter();
        self.card.calibration = calibrations.next().flatten();
        if let Some(card) = self.competing.as_mut().map(|competing| &mut competing.model.card) {
            *card = self.card.for_competing_event(std::mem::take(&mut card.life_table), calibrations.next().flatten());
        }
    }

    /// What became of the model's cohort, which is the latest site's if it was recalibrated, or of those in it who were free of any event at `from`.
    #[doc(hidden)]
    pub fn cohort_incidence(&self, from: Option<f64>) -> Incidence {
        let tables: Vec<&LifeTable> = match self.card.recalibrations.last() {
            Some(site) => site.life_tables.iter().collect(),
            None => self.causes().map(|cause| &cause.card.life_table).collect(),
        };
        Incidence::from_tables(tables[0], tables.get(1).copied().unwrap_or(&LifeTable::default()), from)
    }
}
