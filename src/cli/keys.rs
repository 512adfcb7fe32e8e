//! `riskforest keys`: makes API keys.

use std::path::PathBuf;

use anyhow::Result;
use riskforest::server::access::{Scope, keys};

use super::console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make a key for a client and print it; only its hash is stored. To revoke a key, delete its line
    Add {
        /// The client's name, as the audit log will show it
        client: String,
        /// The key file, which is created if need be
        #[arg(long, env = "RISKFOREST_API_KEYS", value_name = "FILE")]
        api_keys: PathBuf,
        /// Limit the key to /metrics, and to any models that --models names
        #[arg(long)]
        metrics: bool,
        /// Limit the key to these models
        #[arg(long, alias = "model", value_name = "NAME,...", value_delimiter = ',')]
        models: Vec<String>,
    },
}

pub fn run(Command::Add { client, api_keys, metrics, models }: Command) -> Result<()> {
    console::print(&keys::add(&api_keys, &client, &Scope::new(metrics, &models))?)?;
    console::note(&format!("This key for {client} is shown only once. Its hash is in {}.", api_keys.display()));
    Ok(())
}
