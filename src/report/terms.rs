//! The terms that the reports use, each with its meaning.

type Term = (&'static str, &'static str);

pub const RELATIVE_RISK: Term = (
    "Relative risk",
    "A patient's hazard ratio against the training cohort as a whole. It is not a ratio of probabilities.",
);
pub const CONCORDANCE: Term = (
    "Concordance",
    "The share of pairs of patients in which the one with the earlier event was given the higher risk. 0.5 is chance, and 1 is perfect.",
);
pub const CRPS: Term = ("CRPS", "The mean squared error of the predicted risks over follow-up. Lower is better.");
pub const CALIBRATION_SLOPE: Term = (
    "Calibration slope",
    "1 if the risks are spread as widely as the outcomes bear out. Under 1 they are too extreme, and over 1 too alike.",
);
pub const PARTS: Term =
    ("Derivation, validation", "The rows that each model was fitted to, and the other rows, on which all were judged.");
pub const LASSO: Term = (
    "Lasso",
    "A Cox model whose coefficients are shrunk toward 0, and the weakest set to 0, by a penalty called lambda.",
);
pub const HAZARD_RATIO: Term = (
    "Hazard ratio",
    "How many times as high the rate of the event is, with the other terms held fixed. Over 1 goes with more risk. It is an association, and not an effect of changing the field.",
);
pub const PER_SD: Term = (
    "Per SD",
    "The hazard ratio for one standard deviation of the term, which makes numbers in different units comparable.",
);
pub const SCHOENFELD: Term = (
    "Schoenfeld test",
    "A small p-value says that the hazard ratio changes over time, so that the one given is an average.",
);
pub const AIC: Term = (
    "AIC",
    "The misfit of a model, with a penalty for each term. Of two models of the same rows, the lower is better.",
);
pub const SCORE_STATISTIC: Term = (
    "Score statistic",
    "How much a split at a value would improve a Cox model of the other fields. The threshold is where it peaks.",
);
pub const BOOTSTRAP: Term =
    ("Bootstrap interval", "Where the peak lay in 95% of cohorts that were drawn again from this one.");
pub const LOESS: Term = ("Loess", "A smooth curve through the patients' own log relative risks.");
pub const R_SQUARED: Term = (
    "R²",
    "The share of the variation in the model's values that the equation follows, on rows that it was not fitted to. It does not say how well either predicts outcomes.",
);
pub const SPIKE_AND_SLAB: Term = (
    "Importance",
    "A term's weight in a spike-and-slab regression, which sets weak terms to 0. The strongest has 100.",
);
pub const MARS: Term = (
    "MARS",
    "The method that builds the equation from bent lines. max(0, x - k) is 0 up to k and rises after it, and [field=level] is 1 for that level.",
);
