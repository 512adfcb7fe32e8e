//! The handlers. `router` gives each its path's access policy.

pub mod batch;
mod batch_reader;
pub mod cards;
pub mod cds_hooks;
pub mod explain;
pub mod fhir;
pub mod health;
pub mod models;
pub mod predict;
mod request;
