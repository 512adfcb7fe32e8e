//! `riskforest audit`: exports, replays and prunes the audit log.

use std::io::{self, BufWriter, Write};

use anyhow::{Result, bail};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use riskforest::Error;
use riskforest::audit::{Database, Difference, Filter, Reader, Replayer};
use riskforest::server::ServeOptions;

use super::console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print records as JSON Lines, oldest first
    Export(Selection),
    /// Recompute records from the archived models; exit 1 on any difference
    Replay(Selection),
    /// Delete the records made before a date
    Prune {
        /// A day in UTC, such as 2026-01-31, or a time with its offset
        #[arg(long, value_name = "DATE", value_parser = instant)]
        before: Timestamp,
        #[command(flatten)]
        log: Log,
    },
}

#[derive(clap::Args)]
pub struct Log {
    /// The audit log: sqlite://PATH or postgres://...
    #[arg(long, env = "RISKFOREST_AUDIT", hide_env_values = true, value_name = "URL", default_value = ServeOptions::DEFAULT_AUDIT)]
    audit: String,
}

#[derive(clap::Args)]
pub struct Selection {
    #[command(flatten)]
    log: Log,
    /// Only this subject's records
    #[arg(long)]
    subject: Option<String>,
    /// Only this model's records, by name or digest
    #[arg(long)]
    model: Option<String>,
    /// From this day in UTC, such as 2026-01-31, or this time with its offset
    #[arg(long, value_name = "DATE", value_parser = instant)]
    since: Option<Timestamp>,
    /// Up to this day or time, which is not included
    #[arg(long, value_name = "DATE", value_parser = instant)]
    before: Option<Timestamp>,
}

fn instant(text: &str) -> Result<Timestamp, &'static str> {
    let midnight =
        || Date::strptime("%Y-%m-%d", text).ok()?.to_zoned_datetime(TimeZone::UTC).ok().map(|day| day.timestamp());
    text.parse()
        .ok()
        .or_else(midnight)
        .ok_or("expected a day such as 2026-01-31, or a time such as 2026-01-31T08:00:00Z")
}

impl Log {
    async fn open(&self) -> Result<Reader> {
        let database = self.audit.parse::<Database>().map_err(|fault| Error::Options(fault.to_string()))?;
        Ok(Reader::open(&database).await?)
    }
}

impl Selection {
    async fn open(self) -> Result<(Reader, Filter)> {
        Ok((
            self.log.open().await?,
            Filter { subject: self.subject, model: self.model, since: self.since, before: self.before },
        ))
    }
}

pub fn run(command: Command) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        match command {
            Command::Export(selection) => export(selection).await,
            Command::Replay(selection) => replay(selection).await,
            Command::Prune { before, log } => {
                console::print(&format!("{} records deleted", log.open().await?.prune(before).await?))
            }
        }
    })
}

async fn export(selection: Selection) -> Result<()> {
    let (mut reader, filter) = selection.open().await?;
    let mut out = BufWriter::new(io::stdout());
    let mut page = reader.page(&filter, None).await?;
    while let Some(last) = page.last() {
        for record in &page {
            writeln!(out, "{}", serde_json::to_string(record)?)?;
        }
        page = reader.page(&filter, Some(&last.id)).await?;
    }
    Ok(out.flush()?)
}

async fn replay(selection: Selection) -> Result<()> {
    let (mut reader, filter) = selection.open().await?;
    let (mut replayer, mut records, mut different) = (Replayer::default(), 0, 0);
    let mut page = reader.page(&filter, None).await?;
    while let Some(last) = page.last() {
        for Difference { id, reason } in replayer.differences(&mut reader, &page).await? {
            console::print(&format!("{id}: {reason}"))?;
            different += 1;
        }
        records += page.len();
        page = reader.page(&filter, Some(&last.id)).await?;
    }
    if different > 0 {
        bail!("{different} of {records} records do not replay");
    }
    console::print(&format!("{records} records replayed, all identical"))
}
