//! Judging a model and looking inside it. Every result is serialisable: `--json` and the reports show the same numbers.

mod baseline;
mod comparison;
mod convergence;
mod correlation;
mod cox_model;
mod cox_summary;
mod dependence;
mod depth;
mod distillation;
mod groups;
mod interactions;
mod nested_models;
mod panels;
mod performance;
mod permutation;
mod screen;
mod selection;
mod study;
mod terms;
mod threshold;

pub use baseline::BaselineRow;
pub use comparison::{ComparedModel, Comparison, compare};
pub use convergence::Convergence;
pub use correlation::r_squared;
pub use cox_model::Method;
pub use cox_summary::{CoxSummary, TermSummary, cox_summary};
pub use dependence::Dependence;
pub use depth::{MinimalDepth, minimal_depth};
pub use distillation::{DistillOptions, Distillation, distill};
pub use interactions::Interactions;
pub use panels::{RiskPanels, SurvivalPanels};
pub use performance::{HorizonCalibration, Performance, Subgroup};
pub use selection::{SelectedModel, Selection, SelectionOptions, select, select_again};
pub use study::{FieldImportance, Study, StudyOptions, study};
pub use threshold::{Threshold, ThresholdOptions, threshold};
