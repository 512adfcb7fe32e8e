//! `riskforest serve`: sets up logging and signals, and runs the server.

pub mod flags;

use std::path::PathBuf;

use anyhow::Result;
use riskforest::server::{ModelSource, ServeOptions, Server, StartError};
use tracing_subscriber::EnvFilter;

/// Beyond this many unwritten lines, the log drops new ones.
const MAX_QUEUED_LOG_LINES: usize = 8192;

#[derive(clap::Args)]
pub struct Args {
    /// Model files; each is served under its file's stem
    #[arg(required = true, env = "RISKFOREST_MODELS", value_name = "MODEL", value_delimiter = ',')]
    models: Vec<PathBuf>,
    #[command(flatten)]
    flags: flags::Flags,
}

pub fn run(args: Args) -> Result<()> {
    serve(args.models.into_iter().map(ModelSource::File).collect(), args.flags.into(), |_| {})
}

/// Serves until SIGTERM or Ctrl-C. `announce` gets the address once the server is listening.
pub fn serve(
    models: Vec<ModelSource>,
    options: ServeOptions,
    announce: impl FnOnce(std::net::SocketAddr),
) -> Result<()> {
    // If nothing reads standard error, lines are dropped, so that requests do not stall.
    let (log, _flush) = tracing_appender::non_blocking::NonBlockingBuilder::default()
        .buffered_lines_limit(MAX_QUEUED_LOG_LINES)
        .finish(std::io::stderr());
    let filter =
        EnvFilter::try_from_env("RISKFOREST_LOG").unwrap_or_else(|_| EnvFilter::new("warn,riskforest=info,sqlx=error"));
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_target(false)
        .with_env_filter(filter)
        .with_writer(log)
        .init();
    // Only the location of a panic is logged, because its message could hold a patient's values.
    std::panic::set_hook(Box::new(|panic| tracing::error!(at = panic.location().map(ToString::to_string), "panic")));
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        let stop = super::interrupt::stop_signal()?;
        let server = Server::start(models, options).await.map_err(|fault| match fault {
            StartError::Library(fault) => anyhow::Error::from(fault),
            other => other.into(),
        })?;
        tracing::info!(address = %server.address(), "listening");
        announce(server.address());
        server.run(stop).await;
        Ok(())
    });
    runtime.shutdown_background();
    outcome
}
