//! The two kinds of forest. Everything in which they differ is listed here, and other code asks for the one property
//! that it needs.

use serde::{Deserialize, Serialize};

/// The kind of tree that a forest is made of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ForestKind {
    /// Log-rank trees, with candidate fields drawn at each node.
    Survival,
    /// Poisson trees, with fields drawn once for each tree.
    RelativeRisk,
}

/// How one kind of forest is grown and stored.
#[derive(Debug, Clone, Copy)]
pub struct ForestDesign {
    /// As in "500 survival trees".
    pub name: &'static str,
    pub split_statistic: SplitStatistic,
    pub candidate_draw: CandidateDraw,
    curves: CurveKind,
    /// Random cut points for each candidate field, unless the user says otherwise; 0 is all.
    pub default_cuts: u32,
    /// The number of random candidates for a cohort with so many fields, before it is rounded up.
    pub default_mtry: fn(f64) -> f64,
}

/// What a split maximises.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SplitStatistic {
    LogRank,
    PoissonDeviance,
}

/// When the random candidate fields are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CandidateDraw {
    AtEachNode,
    OnceForEachTree,
}

/// Where a leaf's survival curve comes from. [`super::LeafCurves`] holds the curves themselves.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CurveKind {
    KaplanMeier,
    ScaledBaseline,
}

impl ForestKind {
    /// With delayed entry a leaf has stretches of time with nobody at risk, over which a curve of its own would stay flat.
    pub(crate) fn curve_kind(self, delayed_entry: bool) -> CurveKind {
        if delayed_entry { CurveKind::ScaledBaseline } else { self.design().curves }
    }

    #[doc(hidden)]
    pub fn design(self) -> ForestDesign {
        match self {
            // The defaults are those of the 2011 paper.
            Self::Survival => ForestDesign {
                name: "survival",
                split_statistic: SplitStatistic::LogRank,
                candidate_draw: CandidateDraw::AtEachNode,
                curves: CurveKind::KaplanMeier,
                default_cuts: 10,
                default_mtry: f64::sqrt,
            },
            // A tree keeps its fields throughout, so it needs more of them. The factors were chosen by trial.
            Self::RelativeRisk => ForestDesign {
                name: "relative risk",
                split_statistic: SplitStatistic::PoissonDeviance,
                candidate_draw: CandidateDraw::OnceForEachTree,
                curves: CurveKind::ScaledBaseline,
                default_cuts: 0,
                default_mtry: |fields| (2.5 * fields.sqrt()).min(0.6 * fields),
            },
        }
    }
}
