//! Training options, and the settings that follow from them and from the data.

use serde::{Deserialize, Serialize};

use crate::cohort::Cohort;
use crate::error::{Error, Result};
use crate::limits::MAX_TREES;
use crate::model::{ForestKind, Preset, Settings};
use crate::schema::{text, wording};

/// The trees of a default forest, as in randomForestSRC and ranger.
pub(super) const DEFAULT_TREES: u32 = 500;
/// The default leaf has this many rows and events. The numbers were chosen by trial on public cohorts.
const DEFAULT_LEAF_ROWS: f64 = 10.0;
const DEFAULT_LEAF_EVENTS: f64 = 6.0;
/// Where only a share of a leaf's rows make its curve, the default leaf is large enough to leave it this many events.
const CURVE_EVENTS: f64 = 2.5;
/// In a small cohort the default leaf shrinks, so that a tree has room for this many.
const FEWEST_LEAVES: f64 = 12.0;
/// Where events are rare, the default leaf has up to this many times the square root of their number.
const RARE_EVENTS_FACTOR: f64 = 0.75;
const MAX_HOLDOUT: f64 = 0.9;

/// How to grow a forest. Whatever is left unset follows from the preset, or else from the data.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TrainOptions {
    /// The kind of tree. The default is a survival forest.
    pub forest: Option<ForestKind>,
    /// A paper's settings, uncalibrated.
    pub preset: Option<Preset>,
    /// The number of trees. The default is 500, or down to 250 if the model would pass 100 MB.
    pub trees: Option<u32>,
    /// The master seed. The default is 1.
    pub seed: Option<u64>,
    /// Random candidate fields: at each node of a survival tree, or in each relative risk tree.
    pub mtry: Option<u32>,
    /// Random cut points for each candidate; 0 tries all. The default is 10, or all in a relative risk forest.
    pub cuts: Option<u32>,
    /// The fewest rows in a leaf, bootstrap copies counted.
    pub min_leaf_rows: Option<u32>,
    /// The fewest events in a leaf, bootstrap copies counted.
    pub min_leaf_events: Option<u32>,
    /// The share of a leaf's rows that its curve is made from. The default is 1, or less if the model would pass 100 MB.
    pub curve_share: Option<f64>,
    /// The names of fields that are always candidates.
    pub force: Option<Vec<String>>,
    /// The share of the rows to keep out of training, stratified by event, and to validate on.
    pub holdout: Option<f64>,
    /// Whether to give the forest's raw values, and make no out-of-bag pass.
    pub no_calibration: Option<bool>,
}

/// The sizes that a preset or the data suggest, before they are made whole numbers.
struct DefaultSizes {
    trees: u32,
    mtry: f64,
    leaf_rows: f64,
    leaf_events: f64,
}

fn refuse<T>(name: &'static str, fault: impl Into<String>) -> Result<T> {
    Err(Error::setting(name, fault))
}

impl TrainOptions {
    /// Checks what can be checked before the data is read.
    pub fn check(&self) -> Result<()> {
        if self.trees.is_some_and(|trees| !(1..=MAX_TREES).contains(&trees)) {
            return refuse("trees", format!("must be from 1 to {MAX_TREES}"));
        }
        if self.min_leaf_rows == Some(0) {
            return refuse("min_leaf_rows", "must be at least 1");
        }
        if self.holdout.is_some_and(|share| !(0.0..=MAX_HOLDOUT).contains(&share)) {
            return refuse("holdout", format!("is a share of the rows, from 0 to {MAX_HOLDOUT}"));
        }
        if self.curve_share.is_some_and(|share| !(Settings::MIN_CURVE_SHARE..=1.0).contains(&share)) {
            return refuse("curve_share", format!("is from {} to 1", Settings::MIN_CURVE_SHARE));
        }
        if self.forest.is_some_and(|forest| forest != self.forest_kind()) {
            return refuse("forest", "is not the kind that the preset grows; drop one of the two");
        }
        let forces = self.force.as_ref().is_some_and(|fields| !fields.is_empty());
        if self.preset == Some(Preset::Paper2004) && !forces {
            return refuse("force", "has to name a field of interest, which the 2004 paper keeps in every tree");
        }
        if self.mtry == Some(0) && !forces {
            return refuse("mtry", "must be at least 1, unless fields are forced");
        }
        Ok(())
    }

    /// Whether nothing was said that decides how large a tree is.
    pub(super) fn leaves_the_size_open(&self) -> bool {
        self.preset.is_none() && self.curve_share.is_none() && self.min_leaf_rows.or(self.min_leaf_events).is_none()
    }

    fn forest_kind(&self) -> ForestKind {
        match self.preset {
            Some(Preset::Paper2004) => ForestKind::RelativeRisk,
            Some(Preset::Paper2011) => ForestKind::Survival,
            None => self.forest.unwrap_or(ForestKind::Survival),
        }
    }

    /// The settings that these options give on a cohort.
    pub fn settings(&self, cohort: &Cohort) -> Result<Settings> {
        self.check()?;
        let force = self.forced_fields(cohort)?;
        let (fields, free) = (cohort.fields.len() as f64, (cohort.fields.len() - force.len()) as u32);
        if self.mtry.is_some_and(|mtry| mtry > free) {
            return refuse("mtry", format!("is more than the {free} fields that there are to draw from"));
        }
        let forest = self.forest_kind();
        let holdout = self.holdout.unwrap_or(0.0);
        let curve_share = self.curve_share.unwrap_or(1.0);
        let in_training = |count: usize| count as f64 * (1.0 - holdout);
        let (rows, events) = (in_training(cohort.rows()), in_training(cohort.events()));
        let DefaultSizes { trees, mtry, leaf_rows, leaf_events } = match self.preset {
            Some(Preset::Paper2004) => DefaultSizes { trees: 35, mtry: 5.0, leaf_rows: 20.0, leaf_events: 0.0 },
            Some(Preset::Paper2011) => {
                DefaultSizes { trees: 1000, mtry: fields.sqrt().round(), leaf_rows: 1.0, leaf_events: 3.0 }
            }
            None => DefaultSizes {
                trees: DEFAULT_TREES,
                mtry: (forest.design().default_mtry)(fields).ceil(),
                leaf_rows: (rows / FEWEST_LEAVES).clamp(1.0, DEFAULT_LEAF_ROWS),
                leaf_events: default_leaf_events(events, rows, curve_share),
            },
        };
        Ok(Settings {
            forest,
            preset: self.preset,
            trees: self.trees.unwrap_or(trees),
            seed: self.seed.unwrap_or(1),
            mtry: self.mtry.unwrap_or((mtry as u32).min(free)),
            cuts: self.cuts.unwrap_or(forest.design().default_cuts),
            min_leaf_rows: self.min_leaf_rows.unwrap_or(leaf_rows as u32),
            min_leaf_events: self.min_leaf_events.unwrap_or(leaf_events as u32),
            min_leaf_competing_events: (cohort.competing_events() > 0).then(|| {
                let events = in_training(cohort.competing_events());
                let own =
                    if self.preset.is_some() { leaf_events } else { default_leaf_events(events, rows, curve_share) };
                self.min_leaf_events.unwrap_or(own as u32)
            }),
            curve_share,
            force,
            holdout,
            selected_from: None,
            calibrate: !self.no_calibration.unwrap_or(self.preset.is_some()),
        })
    }

    /// The forced fields' own names, in field order.
    fn forced_fields(&self, cohort: &Cohort) -> Result<Vec<String>> {
        let names = || cohort.fields.iter().map(|field| field.name.as_str());
        let exists = |name: &str| cohort.fields.iter().any(|field| text::same(&field.name, name));
        let wanted = text::rejoin(self.force.as_deref().unwrap_or_default(), exists);
        if let Some(unknown) = wanted.iter().find(|wanted| !names().any(|name| text::same(name, wanted))) {
            let nearest = wording::nearest(unknown, names()).unwrap_or("");
            return refuse("force", format!("names {unknown:?}, which is not a predictor; the nearest is {nearest:?}"));
        }
        let forced = |name: &&str| wanted.iter().any(|wanted| text::same(wanted, name));
        Ok(names().filter(forced).map(str::to_owned).collect())
    }
}

/// Where events are many but rare, a leaf needs more of them before its risk is more than noise.
fn default_leaf_events(events: f64, rows: f64, curve_share: f64) -> f64 {
    let censored = 1.0 - events / rows;
    let for_rare_events =
        (RARE_EVENTS_FACTOR * events.sqrt() * censored * censored).min(events / (2.0 * FEWEST_LEAVES));
    (events / FEWEST_LEAVES).clamp(1.0, DEFAULT_LEAF_EVENTS.max(CURVE_EVENTS / curve_share)).max(for_rare_events)
}
