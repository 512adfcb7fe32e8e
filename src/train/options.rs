//! Training options, and the settings that follow from them and from the data.

use serde::{Deserialize, Serialize};

use crate::data::Cohort;
use crate::error::{Error, Result};
use crate::limits::MAX_TREES;
use crate::model::{ForestKind, Preset, Settings};
use crate::schema::text;

/// How to grow a forest. Whatever is left unset follows from the preset, or else from the data.
#[derive(Debug, Clone, Default, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct TrainOptions {
    /// The kind of tree [default: survival]
    #[arg(long)]
    pub forest: Option<ForestKind>,
    /// A paper's settings, uncalibrated
    #[arg(long)]
    pub preset: Option<Preset>,
    /// The number of trees [default: 500]
    #[arg(long, value_name = "N")]
    pub trees: Option<u32>,
    /// The master seed [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(..=i64::MAX as u64))]
    pub seed: Option<u64>,
    /// Random candidate fields at a node (survival) or in a tree (relative-risk) [default: from the data]
    #[arg(long, value_name = "N")]
    pub mtry: Option<u32>,
    /// Random cut points for each candidate; 0 tries all [default: 10; all for relative-risk]
    #[arg(long, value_name = "N")]
    pub cuts: Option<u32>,
    /// The fewest rows in a leaf, bootstrap copies counted [default: from the data]
    #[arg(long, value_name = "N")]
    pub min_leaf_rows: Option<u32>,
    /// The fewest events in a leaf, bootstrap copies counted [default: from the data]
    #[arg(long, value_name = "N")]
    pub min_leaf_events: Option<u32>,
    /// Fields that are always candidates
    #[arg(long, value_name = "COL,...", value_delimiter = ',')]
    #[serde(deserialize_with = "crate::schema::written::listed")]
    pub force: Option<Vec<String>>,
    /// Keep this share of the rows out of training, stratified by event, and validate on them
    #[arg(long, value_name = "SHARE")]
    pub holdout: Option<f64>,
    /// Give raw ensemble values, and make no out-of-bag pass
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub no_calibration: Option<bool>,
}

fn refuse<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::Options(message.into()))
}

impl TrainOptions {
    /// Checks what can be checked before the data is read.
    pub fn check(&self) -> Result<()> {
        if self.trees.is_some_and(|trees| !(1..=MAX_TREES).contains(&trees)) {
            return refuse(format!("--trees must be from 1 to {MAX_TREES}"));
        }
        if self.min_leaf_rows == Some(0) {
            return refuse("--min-leaf-rows must be at least 1");
        }
        if self.holdout.is_some_and(|share| !(0.0..=0.9).contains(&share)) {
            return refuse("--holdout is a share of the rows, from 0 to 0.9");
        }
        if self.forest.is_some_and(|forest| forest != self.forest_kind()) {
            return refuse("the preset is for the other kind of forest; drop --forest or --preset");
        }
        let forces = self.force.as_ref().is_some_and(|fields| !fields.is_empty());
        if self.preset == Some(Preset::Paper2004) && !forces {
            return refuse("the 2004 paper keeps a field of interest in every tree; name it with --force COL");
        }
        if self.mtry == Some(0) && !forces {
            return refuse("--mtry must be at least 1, unless fields are forced");
        }
        Ok(())
    }

    fn forest_kind(&self) -> ForestKind {
        match self.preset {
            Some(Preset::Paper2004) => ForestKind::RelativeRisk,
            Some(Preset::Paper2011) => ForestKind::Survival,
            None => self.forest.unwrap_or(ForestKind::Survival),
        }
    }

    pub fn settings(&self, cohort: &Cohort) -> Result<Settings> {
        self.check()?;
        let force = self.forced_fields(cohort)?;
        let (fields, free) = (cohort.fields.len() as f64, (cohort.fields.len() - force.len()) as u32);
        if self.mtry.is_some_and(|mtry| mtry > free) {
            return refuse(format!("--mtry is more than the {free} fields that there are to draw from"));
        }
        let forest = self.forest_kind();
        let holdout = self.holdout.unwrap_or(0.0);
        let (rows, events) = (cohort.rows() as f64 * (1.0 - holdout), cohort.events() as f64 * (1.0 - holdout));
        let (trees, mtry, leaf_rows, leaf_events) = match (self.preset, forest) {
            (Some(Preset::Paper2004), _) => (35, 5.0, 20.0, 0.0),
            (Some(Preset::Paper2011), _) => (1000, fields.sqrt().round(), 1.0, 3.0),
            (None, ForestKind::Survival) => (500, fields.sqrt().ceil(), leaf_rows(rows), leaf_events(events, rows)),
            (None, ForestKind::RelativeRisk) => {
                (500, (2.5 * fields.sqrt()).min(0.6 * fields).ceil(), leaf_rows(rows), leaf_events(events, rows))
            }
        };
        Ok(Settings {
            forest,
            preset: self.preset,
            trees: self.trees.unwrap_or(trees),
            seed: self.seed.unwrap_or(1),
            mtry: self.mtry.unwrap_or((mtry as u32).min(free)),
            cuts: self.cuts.unwrap_or(if forest == ForestKind::Survival { 10 } else { 0 }),
            min_leaf_rows: self.min_leaf_rows.unwrap_or(leaf_rows as u32),
            min_leaf_events: self.min_leaf_events.unwrap_or(leaf_events as u32),
            force,
            holdout,
            selected_from: None,
            calibrate: !self.no_calibration.unwrap_or(self.preset.is_some()),
        })
    }

    /// The forced fields' own names, in field order.
    fn forced_fields(&self, cohort: &Cohort) -> Result<Vec<String>> {
        let names = || cohort.fields.iter().map(|field| field.name.as_str());
        let wanted = self.force.as_deref().unwrap_or_default();
        if let Some(unknown) = wanted.iter().find(|wanted| !names().any(|name| text::key(name) == text::key(wanted))) {
            let nearest = text::nearest(unknown, names()).unwrap_or("");
            return refuse(format!("--force names {unknown:?}, which is not a predictor; the nearest is {nearest:?}"));
        }
        let forced = |name: &&str| wanted.iter().any(|wanted| text::key(wanted) == text::key(name));
        Ok(names().filter(forced).map(str::to_owned).collect())
    }
}

fn leaf_rows(rows: f64) -> f64 {
    (rows / 8.0).clamp(1.0, 15.0)
}

/// Where events are many but rare, a leaf needs more of them before its risk is more than noise.
fn leaf_events(events: f64, rows: f64) -> f64 {
    let censored = 1.0 - events / rows;
    (events / 8.0).clamp(1.0, 8.0).max((events.sqrt() * censored * censored).min(events / 16.0))
}
