//! How one row of a cohort was followed, and what it stands for.

use std::num::NonZeroU32;

/// How a row's follow-up ended. At one time, a cohort's rows stand in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Follow-up ended, and the event could still happen.
    Censored,
    /// Something else happened first, after which the event cannot.
    Competing,
    Event,
}

/// One row's follow-up. The row is at risk at the times after `entry`, up to and including `time`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Outcome {
    /// [`Outcome::FROM_THE_START`], unless the row came under observation later.
    pub entry: f64,
    pub time: f64,
    pub status: Status,
    /// The sampling weight. A cohort scales them so that its events' mean is 1.
    pub weight: f64,
    /// Rows with the same number are not independent. Without one, the row stands alone.
    pub cluster: Option<NonZeroU32>,
}

impl Outcome {
    pub const FROM_THE_START: f64 = f64::NEG_INFINITY;

    /// A row that was followed from the start, has a weight of 1 and stands alone.
    pub fn new(time: f64, status: Status) -> Self {
        Self { entry: Self::FROM_THE_START, time, status, weight: 1.0, cluster: None }
    }

    /// The row with an entry time, which must not be after its `time`. A row that leaves on the day that it enters is at
    /// risk on that day.
    pub fn entering_at(self, entry: f64) -> Self {
        Self { entry: if entry == 0.0 { Self::FROM_THE_START } else { entry.min(self.time.next_down()) }, ..self }
    }

    pub fn is_event(&self) -> bool {
        self.status == Status::Event
    }

    pub fn is_delayed(&self) -> bool {
        self.entry > Self::FROM_THE_START
    }

    pub fn is_at_risk(&self, time: f64) -> bool {
        self.entry < time && time <= self.time
    }

    /// Whether the row is under observation, and free of any event, just after `time`.
    pub fn is_followed_beyond(&self, time: f64) -> bool {
        self.entry <= time && time < self.time
    }

    /// The weight of an event, and 0 for any other row.
    pub fn event_weight(&self) -> f64 {
        if self.is_event() { self.weight } else { 0.0 }
    }

    /// The row as the model of the competing event sees it. Of two events at one time, the competing one counts as the
    /// later. The two survival curves then multiply to that of any event, and a cohort's rows keep their order.
    pub fn for_competing_event(self) -> Self {
        match self.status {
            Status::Censored => self,
            Status::Competing => Self { status: Status::Event, ..self },
            Status::Event => Self { status: Status::Censored, time: self.time.next_down(), ..self },
        }
    }

    /// Which of so many folds the row at this position is in. A cluster's rows share one.
    pub fn fold(&self, position: usize, folds: usize) -> usize {
        self.cluster.map_or(position, |cluster| cluster.get() as usize) % folds
    }
}

/// The ways in which some rows differ from a simple random sample that is followed from the start for one kind of event.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StudyDesign {
    pub competing_events: bool,
    pub delayed_entry: bool,
    pub weights: bool,
    pub clusters: bool,
}

impl StudyDesign {
    pub fn of(outcomes: &[Outcome]) -> Self {
        Self {
            competing_events: outcomes.iter().any(|outcome| outcome.status == Status::Competing),
            delayed_entry: outcomes.iter().any(Outcome::is_delayed),
            weights: outcomes.iter().any(|outcome| outcome.weight != 1.0),
            clusters: outcomes.iter().any(|outcome| outcome.cluster.is_some()),
        }
    }

    /// Whether a likelihood of the rows is a true one, as its standard errors, its tests and the AIC need.
    pub fn has_true_likelihood(self) -> bool {
        !self.weights && !self.clusters
    }
}

pub fn count_events(outcomes: &[Outcome]) -> usize {
    outcomes.iter().filter(|outcome| outcome.is_event()).count()
}

pub fn total_weight(outcomes: &[Outcome]) -> f64 {
    outcomes.iter().map(|outcome| outcome.weight).sum()
}
