//! The product as its users meet it. One binary keeps linking short.
#![allow(clippy::unwrap_used)]

mod access;
mod analysis;
mod api;
mod audit;
mod calibration;
mod charts;
mod design_oracles;
mod designs;
mod ehr;
mod explanations;
mod exports;
mod files;
mod formats;
mod gaps;
mod in_memory;
mod intervals;
mod model_file;
mod oracles;
mod predicting;
mod production;
mod properties;
mod regression;
mod released;
mod support;
mod training;
mod tutorial;
mod validating;
