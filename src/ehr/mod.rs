//! FHIR R4 and CDS Hooks: from a patient's chart to a model's values, and from a prediction to what an EHR shows.
//!
//! A [`Chart`] holds one patient's FHIR resources. A [`Mapping`] says where in a chart each field of a model is found.
//! Applying one to the other gives a [`Reading`], which has a [`Finding`] for each field. The prediction goes back as a
//! RiskAssessment or as a CDS Hooks card.

mod bulk;
mod capability;
mod card;
mod chart;
mod chart_prediction;
mod chart_rules;
mod clinical;
mod codes;
mod dates;
mod example_chart;
mod export_line;
mod finding;
mod formula;
mod hook;
mod mapping;
mod medications;
mod observations;
mod outcome;
mod outline;
mod parameters;
mod prefetch;
mod reading;
mod refusal;
mod risk_assessment;
mod source;
mod starter;

pub use bulk::{BulkExport, export_files};
pub use capability::{capability_statement, operation_definition};
pub use card::{needs_card, risk_card};
pub use chart::Chart;
pub use chart_prediction::ChartPrediction;
pub use chart_rules::ChartRules;
pub use dates::Assessment;
pub use example_chart::ExampleChart;
pub use export_line::ExportLine;
pub use finding::Finding;
pub use hook::{Feedback, HookCall, feedback, service};
pub use mapping::Mapping;
pub use outcome::operation_outcome;
pub use outline::Outline;
pub use parameters::Request;
pub use reading::{Eligibility, Reading};
pub use refusal::Refusal;
pub use risk_assessment::risk_assessment;
pub use starter::starter;

/// The media type of FHIR resources in JSON.
pub const FHIR_JSON: &str = "application/fhir+json";
