//! The `--threads` flag.

use anyhow::Result;
use riskforest::Error;
use serde::{Deserialize, Serialize};

/// A larger number is more likely a typing mistake than a count of cores.
const MAX_THREADS: u16 = 1024;

#[derive(Default, Serialize, Deserialize, clap::Args)]
pub struct Threads {
    /// The number of threads, which does not change a result [default: all cores]
    #[arg(long, value_name = "N")]
    threads: Option<u16>,
}

impl Threads {
    /// Sizes the process's thread pool. Call it once, before any parallel work.
    pub fn apply(&self) -> Result<()> {
        match self.threads {
            Some(count @ 1..=MAX_THREADS) => {
                Ok(rayon::ThreadPoolBuilder::new().num_threads(count.into()).build_global()?)
            }
            Some(_) => Err(Error::Options(format!("--threads must be from 1 to {MAX_THREADS}")).into()),
            None => Ok(()),
        }
    }
}
