//! What is wrong in a cohort file, and what can safely be done about it.

use crate::error::{Error, Place, Result};
use crate::schema::wording;

/// A message lists at most this many objections, to stay readable. `init` deals with any number.
const MAX_LISTED: usize = 40;

/// One reason not to train on a file as it is.
#[derive(Debug, Clone)]
pub struct Objection {
    pub place: Place,
    pub fault: String,
    pub remedy: Remedy,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Remedy {
    /// The fault says what to do.
    Stated,
    /// The column gives the outcome away.
    LeaveOutLeak,
    /// The column makes no sensible field.
    LeaveOut,
    /// The column holds no values at all.
    LeaveOutUnreadable,
    /// The column differs between rows that count as one.
    LeaveOutUnsteady,
    /// The words or numbers are probably gaps, and the others stand for a number.
    Recode {
        gaps: Vec<String>,
        stand_ins: Vec<(String, f64)>,
        is_real_elsewhere: bool,
    },
    DropRows,
    /// The meaning of some of these statuses has to be given. The fault says how.
    PlaceStatuses(Vec<String>),
    /// The column names patients who have several rows. Each condition of `choices` would leave one for each.
    Repeats {
        choices: Vec<String>,
        share_outcomes: bool,
    },
}

impl Place {
    pub(super) fn objection(self, fault: impl Into<String>, remedy: Remedy) -> Box<Objection> {
        Box::new(Objection { place: self, fault: fault.into(), remedy })
    }
}

/// A result whose error does not stop the other checks.
pub type Checked<T> = std::result::Result<T, Box<Objection>>;

/// Such as "1 row" and "3 rows".
pub fn count_rows(rows: usize) -> String {
    wording::counted(rows, "row")
}

impl Objection {
    pub fn column(&self) -> &str {
        self.place.column.as_deref().unwrap_or_default()
    }

    /// Whether leaving the column out is the remedy.
    fn is_against_column(&self) -> bool {
        matches!(
            self.remedy,
            Remedy::LeaveOut | Remedy::LeaveOutLeak | Remedy::LeaveOutUnreadable | Remedy::LeaveOutUnsteady
        )
    }

    pub fn advice(&self) -> String {
        let name = wording::typed(self.column());
        match &self.remedy {
            Remedy::Stated | Remedy::PlaceStatuses(_) => String::new(),
            Remedy::LeaveOutLeak => {
                format!(". Pass --ignore {name}, or --keep {name} if it really is known when follow-up starts")
            }
            Remedy::LeaveOut => format!(". Pass --ignore {name}, or --keep {name} to take its values as categories"),
            Remedy::LeaveOutUnsteady => format!(". Pass --ignore {name}, or choose the row to use with --where"),
            Remedy::LeaveOutUnreadable => format!(". Or pass --ignore {name}"),
            Remedy::DropRows => ". Correct the file, or leave such rows out with --drop-bad-outcomes".into(),
            Remedy::Recode { gaps, stand_ins, is_real_elsewhere } => {
                let in_config = |keys: String| format!("put {keys} under [fields.{:?}] in the config", self.column());
                let of_gaps = match gaps.join(",") {
                    _ if *is_real_elsewhere => in_config(format!("na = {gaps:?}")),
                    words if words.starts_with('-') => format!("pass --na={}", wording::typed(&words)),
                    words => format!("pass --na {}", wording::typed(&words)),
                };
                let pairs: Vec<String> =
                    stand_ins.iter().map(|(written, meant)| format!("{written:?} = {meant}")).collect();
                let parts = [
                    (!gaps.is_empty()).then(|| format!(". If that means a gap, {of_gaps}")),
                    (!pairs.is_empty()).then(|| {
                        format!(
                            ". To give it a number, {}",
                            in_config(format!("stands_for = {{ {} }}", pairs.join(", ")))
                        )
                    }),
                    gaps.iter()
                        .any(|gap| gap.parse::<f64>().is_ok())
                        .then(|| format!(". If it is a real value, pass --keep {name}")),
                ];
                parts.into_iter().flatten().collect()
            }
            Remedy::Repeats { choices, share_outcomes } => {
                let ways = [
                    choices.first().map(|choice| {
                        format!("choose one row of each with, for example, --where {}", wording::typed(choice))
                    }),
                    share_outcomes.then(|| format!("count each patient once with --one-row-per {name}")),
                    Some(format!("keep the rows together with --cluster {name}")),
                ];
                format!(
                    ". They would flatter every figure, so {}",
                    ways.into_iter().flatten().collect::<Vec<_>>().join("; or ")
                )
            }
        }
    }
}

/// One error that reports all of the objections, if there are any.
pub fn refuse(objections: &[Objection]) -> Result<()> {
    let error = |own: &Objection| own.place.clone().error(format!("{}{}", own.fault, own.advice()));
    let count = match objections {
        [] => return Ok(()),
        [only] => return Err(error(only)),
        several => several.len(),
    };
    let mut lines = vec![format!("{count} things are wrong:")];
    lines.extend(objections.iter().take(MAX_LISTED).map(|own| format!("- {}", error(own))));
    lines.extend((count > MAX_LISTED).then(|| format!("- and {} more", count - MAX_LISTED)));
    let unusable = objections.iter().filter(|own| own.is_against_column());
    let names: Vec<&str> = unusable.map(Objection::column).collect();
    if (2..=MAX_LISTED).contains(&names.len()) {
        lines.push(format!("To leave out those columns at once, add --ignore {}", wording::typed(&names.join(","))));
    }
    lines.push("`riskforest init` with the same options writes a config that deals with what it safely can.".into());
    Err(Error::Several(lines.join("\n")))
}
