//! Works out the options under which a file trains: it reads the file, remedies each objection, and reads it again.

use std::collections::BTreeMap;

use super::doubts;
use super::objection::{Objection, Remedy, refuse};
use super::options::{FieldOptions, ReadOptions};
use super::read::{Survey, survey};
use super::source::Source;
use crate::error::Result;
use crate::schema::{Kind, text, wording};

/// One remedy can uncover another objection, but not for long.
const MAX_ROUNDS: usize = 8;
/// While the event is not known, each of up to this many statuses is tried as the event, to find what gives it away.
const MAX_STATUSES_TRIED: usize = 6;
/// A column that parts a patient's rows and has one of these in its name tells endpoints apart, of which one has to be chosen.
const ENDPOINT_NAMES: &[&str] = &["param", "endpoint", "etype", "outcome", "event"];

/// The options for a file, and the reasons for them.
pub struct Draft {
    pub options: ReadOptions,
    /// Why each column of `options.ignore` is there.
    pub ignored: BTreeMap<String, String>,
    /// Why the rows are chosen as they are.
    pub row_notes: Vec<String>,
    /// What only the user can settle. The options train only once that is done.
    pub questions: Vec<String>,
    /// The file under those options.
    pub survey: Survey,
}

pub fn draft(open: impl Fn() -> Result<Source>, options: ReadOptions) -> Result<Draft> {
    let ignored = options.ignore.iter().flatten().map(|name| (name.clone(), "you left it out".to_owned())).collect();
    let mut draft =
        Draft { survey: survey(open()?, &options)?, options, ignored, row_notes: Vec::new(), questions: Vec::new() };
    let (given, mut trials) = (draft.options.outcome.clone(), vec![None]);
    if let Some(Objection { remedy: Remedy::PlaceStatuses(statuses), fault, place }) =
        draft.survey.objections.first().cloned()
    {
        if statuses.len() > MAX_STATUSES_TRIED {
            refuse(&draft.survey.objections[..1])?;
        }
        draft.questions.push(format!("{place}: {fault}"));
        let events = given
            .event_value
            .clone()
            .map_or_else(|| statuses.iter().map(|own| vec![own.clone()]).collect(), |stated| vec![stated]);
        trials = events.into_iter().map(|event| Some((event, statuses.clone()))).collect();
    }
    for trial in trials {
        if let Some((event, statuses)) = trial {
            let is_event = |status: &String| {
                event.iter().any(|own| !super::status::matching(&[status.clone()].into(), &text::key(own)).is_empty())
            };
            let outcome = &mut draft.options.outcome;
            (outcome.censored_value, outcome.competing_value) =
                (Some(statuses.iter().filter(|own| !is_event(own)).cloned().collect()), None);
            outcome.event_value = Some(event);
            draft.survey = survey(open()?, &draft.options)?;
        }
        for _ in 0..MAX_ROUNDS {
            if !draft.remedy_objections() && !draft.act_on_doubts() {
                break;
            }
            draft.survey = survey(open()?, &draft.options)?;
        }
        refuse(&draft.survey.objections)?;
    }
    let outcome = &mut draft.options.outcome;
    (outcome.event_value, outcome.competing_value, outcome.censored_value) =
        (given.event_value, given.competing_value, given.censored_value);
    Ok(draft)
}

impl Draft {
    fn field(&mut self, name: &str) -> &mut FieldOptions {
        let fields = self.options.fields.get_or_insert_default();
        let known = fields.keys().find(|own| text::same(own, name)).cloned();
        fields.entry(known.unwrap_or_else(|| name.to_owned())).or_default()
    }

    fn leave_out(&mut self, name: &str, reason: String) {
        self.options.only.iter_mut().for_each(|only| only.retain(|own| !text::same(own, name)));
        self.options.ignore.get_or_insert_default().push(name.to_owned());
        self.ignored.insert(name.to_owned(), reason);
    }

    /// Returns whether it changed the options. The rows are settled first, since what the columns show depends on them.
    fn remedy_objections(&mut self) -> bool {
        let objections = self.survey.objections.clone();
        if objections.iter().filter(|objection| self.remedy_rows(objection)).count() > 0 {
            return true;
        }
        let is_field = |own: &&Objection| {
            own.place.column.is_some() && !self.survey.cohort.coding().columns().any(|name| name == own.column())
        };
        let against_fields: Vec<&Objection> = objections.iter().filter(is_field).collect();
        for objection in &against_fields {
            if let Remedy::Recode { gaps, stand_ins, .. } = &objection.remedy {
                let field = self.field(objection.column());
                field.na.extend(gaps.iter().cloned());
                field.stands_for.extend(stand_ins.iter().map(|(written, meant)| (written.clone(), meant.to_string())));
            } else {
                self.leave_out(objection.column(), objection.fault.clone());
            }
        }
        !against_fields.is_empty()
    }

    fn remedy_rows(&mut self, objection: &Objection) -> bool {
        let (outcome, column) = (&mut self.options.outcome, objection.column().to_owned());
        let mut note = format!("{}: {}", objection.place, objection.fault);
        match &objection.remedy {
            Remedy::DropRows => outcome.rows.drop_bad_outcomes = true,
            Remedy::Repeats { choices, share_outcomes } => match choices.first() {
                Some(first) if *share_outcomes || ENDPOINT_NAMES.iter().any(|name| text::key(first).contains(name)) => {
                    outcome.rows.conditions.push(first.clone());
                    note += &format!(". Check that `where` has the right one of {}", wording::listed(choices));
                }
                _ if *share_outcomes => outcome.rows.one_row_per = Some(column),
                _ => outcome.cluster = Some(column),
            },
            _ => return false,
        }
        self.row_notes.push(note);
        true
    }

    /// Returns whether it changed the options. What the user has chosen or described is left as it is.
    fn act_on_doubts(&mut self) -> bool {
        let (cohort, mut changed) = (self.survey.cohort.clone(), false);
        for field in cohort.fields() {
            let is_listed =
                |names: &Option<Vec<String>>| names.iter().flatten().any(|own| text::same(own, &field.name));
            if is_listed(&self.options.keep) || is_listed(&self.options.only) || self.field(&field.name).kind.is_some()
            {
                continue;
            }
            match (doubts::reason_to_leave_out(field, cohort.rows()), doubts::gap_levels(field)) {
                (Some(reason), _) => self.leave_out(&field.name, reason),
                (None, gaps) if !gaps.is_empty() => self.field(&field.name).na.extend(gaps),
                _ if doubts::holds_codes(field) => self.field(&field.name).kind = Some(Kind::Unordered),
                _ => continue,
            }
            changed = true;
        }
        changed
    }
}
