//! `riskforest demo`: trains models on the bundled cohorts, and serves them.

use std::net::SocketAddr;

use anyhow::Result;
use riskforest::data::{Source, read_cohort};
use riskforest::server::{ModelSource, ServeOptions};

use super::config::Config;
use super::console;

const PBC: &[u8] = include_bytes!("../../examples/pbc/pbc.csv");
const ROTTERDAM: &[u8] = include_bytes!("../../examples/breast/rotterdam-recurrence.csv");

/// A model to train, with the text of its config and of its FHIR mapping.
struct DemoModel {
    name: &'static str,
    cohort: &'static [u8],
    config: &'static str,
    mapping: Option<&'static str>,
}

const MODELS: [DemoModel; 3] = [
    DemoModel { name: "pbc", cohort: PBC, config: include_str!("../../examples/pbc/pbc.toml"), mapping: None },
    DemoModel {
        name: "pbc-routine",
        cohort: PBC,
        config: include_str!("../../examples/pbc/pbc-routine.toml"),
        mapping: Some(include_str!("../../examples/pbc/pbc-routine.fhir.toml")),
    },
    DemoModel {
        name: "rotterdam",
        cohort: ROTTERDAM,
        config: include_str!("../../examples/breast/rotterdam-recurrence.toml"),
        mapping: None,
    },
];

#[derive(clap::Args)]
pub struct Args {
    /// The loopback address to listen on
    #[arg(long, env = "RISKFOREST_LISTEN", value_name = "ADDR", default_value_t = ServeOptions::DEFAULT_ADDRESS, value_parser = super::serve::flags::address)]
    listen: SocketAddr,
}

/// The models stay in memory and there is no audit log, so nothing is left behind.
pub fn run(args: Args) -> Result<()> {
    let train = |DemoModel { name, cohort, config, mapping }| {
        let config = Config::parse(config)?;
        let cohort = read_cohort(Source::new(name, cohort), &config.read)?;
        let model = riskforest::train::train(&cohort, &config.train, &config.about, &|| {})?;
        Ok(ModelSource::Memory { name: name.to_owned(), bytes: model.to_bytes()?, mapping: mapping.map(str::to_owned) })
    };
    let models = MODELS.into_iter().map(train).collect::<Result<_>>()?;
    let options = ServeOptions { listen: args.listen, audit: None, ..ServeOptions::default() };
    super::serve::serve(models, options, |address| {
        console::note(&format!(
            "Serving pbc and pbc-routine, from the Mayo Clinic PBC cohort, and rotterdam, in which death competes with \
             the recurrence of breast cancer. Not for clinical use.\n\n  \
             Calculator  http://{address}/\n  API         http://{address}/docs\n\n  \
             curl -s http://{address}/v1/models/pbc-routine/predict -H 'Content-Type: application/json' \\\n    \
             -d '{{\"patient\": {{\"age\": 58, \"bili\": 3.2, \"albumin\": 3.1}}, \"times\": [365, 1826]}}'\n\nCtrl-C stops it."
        ));
    })
}
