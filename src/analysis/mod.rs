//! Judging a model and looking inside it. Every result is serialisable: `--json` and the reports show the same numbers.

mod baseline;
mod comparison;
mod convergence;
mod cox_model;
mod cox_summary;
mod dependence;
mod depth;
mod distillation;
mod groups;
mod interactions;
mod panels;
mod performance;
mod permutation;
mod screen;
mod selection;
mod study;
mod terms;
mod threshold;

pub use baseline::BaselineRow;
pub use comparison::{Comparison, Contender, compare};
pub use convergence::Convergence;
pub use cox_model::Method;
pub use cox_summary::{CoxSummary, TermSummary, cox_summary};
pub use dependence::Dependence;
pub use depth::{MinimalDepth, minimal_depth};
pub use distillation::{DistillOptions, Distillation, distill};
pub use interactions::Interactions;
pub use panels::{RiskPanels, SurvivalPanels};
pub use performance::{HorizonCalibration, Performance, Subgroup};
pub use selection::{Selection, SelectionOptions, select};
pub use study::{FieldImportance, Study, StudyOptions, study};
pub use threshold::{Threshold, ThresholdOptions, threshold};

/// The squared correlation of two series. `None` if either is constant.
pub fn r_squared(a: &[f64], b: &[f64]) -> Option<f64> {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let (mean_a, mean_b) = (mean(a), mean(b));
    let [ab, aa, bb] = a.iter().zip(b).fold([0.0; 3], |[ab, aa, bb], (a, b)| {
        let (a, b) = (a - mean_a, b - mean_b);
        [ab + a * b, aa + a * a, bb + b * b]
    });
    (aa > 1e-20 && bb > 1e-20).then(|| ab * ab / (aa * bb))
}
