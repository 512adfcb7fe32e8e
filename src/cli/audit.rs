//! `riskforest audit`: the commands that read and maintain the audit log.

use std::io::{self, BufWriter, Write};

use anyhow::{Result, bail};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use riskforest::Error;
use riskforest::audit::{Database, Faulty, Filter, Reader, Replayer};
use riskforest::server::ServeOptions;

use riskforest::schema::wording::counted;

use super::console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print records as JSON Lines, oldest first
    Export {
        #[command(flatten)]
        selection: Selection,
        /// Also give the records of patients who got no number
        #[arg(long)]
        refusals: bool,
    },
    /// Recompute records from the archived models; exit 1 on any difference
    Replay(Selection),
    /// Say how a model has been used, and whether it is still right
    Review(Box<super::review::Args>),
    /// Write an archived model back to a file
    Model {
        /// The model's digest, or a name for the last model that was archived under it
        model: String,
        #[arg(long, value_name = "NAME.rf")]
        out: std::path::PathBuf,
        #[command(flatten)]
        log: Log,
    },
    /// Create the log's tables, or bring them up to date
    Migrate(Log),
    /// Delete the records made before a date, or those of one subject
    Prune {
        /// Erase this subject's records
        #[arg(long, required_unless_present = "before")]
        subject: Option<String>,
        /// A day in UTC, such as 2026-01-31, or a time with its offset
        #[arg(long, value_name = "DATE", value_parser = instant)]
        before: Option<Timestamp>,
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

pub fn instant(text: &str) -> Result<Timestamp, &'static str> {
    let midnight =
        || Date::strptime("%Y-%m-%d", text).ok()?.to_zoned_datetime(TimeZone::UTC).ok().map(|day| day.timestamp());
    text.parse()
        .ok()
        .or_else(midnight)
        .ok_or("expected a day such as 2026-01-31, or a time such as 2026-01-31T08:00:00Z")
}

impl Log {
    fn database(&self) -> Result<Database, Error> {
        self.audit.parse::<Database>().map_err(|fault| Error::Options(fault.to_string()))
    }

    pub async fn open(&self) -> Result<Reader> {
        Ok(Reader::open(&self.database()?).await?)
    }
}

impl Selection {
    async fn open(self) -> Result<(Reader, Filter)> {
        Ok((
            self.log.open().await?,
            Filter {
                subject: self.subject,
                model: self.model,
                since: self.since,
                before: self.before,
                ..Filter::default()
            },
        ))
    }
}

pub fn run(command: Command) -> Result<()> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        match command {
            Command::Export { selection, refusals } => export(selection, refusals).await,
            Command::Replay(selection) => replay(selection).await,
            Command::Review(args) => super::review::run(*args).await,
            Command::Migrate(log) => {
                sqlx::Connection::close(log.database()?.create().await?).await?;
                console::print("the audit log is up to date")
            }
            Command::Model { model, out, log } => {
                anyhow::ensure!(!out.exists(), "{} exists; name another file", out.display());
                let Some(file) = log.open().await?.model_file(&model).await? else {
                    bail!("the log has no model {model:?}")
                };
                let digest = riskforest::Predictor::from_bytes(&file)?.digest().to_owned();
                riskforest::output::Replacement::write(&out, &file)?;
                console::print(&digest)
            }
            Command::Prune { subject, before, log } => {
                let mut reader = log.open().await?;
                let deleted = reader.prune(&Filter { subject, before, with_refusals: true, ..Filter::default() }).await;
                reader.close().await;
                console::print(&format!("{} deleted", counted(deleted?, "record")))
            }
        }
    })
}

async fn export(selection: Selection, with_refusals: bool) -> Result<()> {
    let (mut reader, filter) = selection.open().await?;
    let (filter, mut out, mut damaged) = (Filter { with_refusals, ..filter }, BufWriter::new(io::stdout()), 0);
    console::make_way_for_output();
    let mut page = reader.page(&filter, None).await?;
    while !page.is_empty() {
        for record in &page {
            match record {
                Ok(record) => writeln!(out, "{}", serde_json::to_string(record)?)?,
                Err(Faulty { id, reason }) => {
                    console::note(&format!("{id}: {reason}"));
                    damaged += 1;
                }
            }
        }
        page = reader.page(&filter, Some(&page)).await?;
    }
    out.flush()?;
    if damaged > 0 { bail!("all but {} were exported", counted(damaged, "damaged record")) } else { Ok(()) }
}

async fn replay(selection: Selection) -> Result<()> {
    let (mut reader, filter) = selection.open().await?;
    let (mut replayer, mut records, mut different) = (Replayer::default(), 0, 0);
    let mut page = reader.page(&filter, None).await?;
    while !page.is_empty() {
        for Faulty { id, reason } in replayer.differences(&mut reader, &page).await? {
            console::print(&format!("{id}: {reason}"))?;
            different += 1;
        }
        records += page.len();
        console::doing(format!("{records} records replayed"));
        page = reader.page(&filter, Some(&page)).await?;
    }

    if records == 0 {
        return console::print("0 records replayed: none matches");
    }
    if different > 0 {
        bail!("{different} of {records} records do not replay");
    }
    console::print(&format!("{} replayed, all identical", counted(records, "record")))
}
