//! Prometheus metrics. Labels come from routes and models, never from what a caller sent.

use std::time::Duration;

use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets, linear_buckets};
use prometheus_client::registry::{Metric, Registry};

use crate::api::ModelId;
use crate::predict::Prediction;

/// The latency buckets double from 125 microseconds, which brings the last to about 16 seconds.
const FASTEST_BUCKET_SECONDS: f64 = 0.000_125;
const LATENCY_BUCKETS: u16 = 18;

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
pub struct RouteLabels {
    pub route: String,
    /// Empty for a route without a model.
    pub model: String,
}

type Labels<const COUNT: usize> = [(&'static str, String); COUNT];
type Counters<const COUNT: usize> = Family<Labels<COUNT>, Counter>;

pub struct Metrics {
    registry: Registry,
    requests: Counters<3>,
    errors: Counters<3>,
    latency: Family<RouteLabels, Histogram, fn() -> Histogram>,
    patients: Counters<1>,
    percentiles: Family<Labels<1>, Histogram, fn() -> Histogram>,
    imputed: Counters<2>,
    out_of_range: Counters<2>,
    reloads: Counters<2>,
    feedback: Counters<2>,
    models: Family<Labels<2>, Gauge>,
    ready: Gauge,
}

fn register<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("riskforest");
        let latency: Family<_, _, fn() -> Histogram> = Family::new_with_constructor(|| {
            Histogram::new(exponential_buckets(FASTEST_BUCKET_SECONDS, 2.0, LATENCY_BUCKETS))
        });
        registry.register("request_duration_seconds", "Time to answer a request", latency.clone());
        // A percentile is a whole number, so each of these buckets holds a tenth of the training cohort.
        let percentiles: Family<_, _, fn() -> Histogram> =
            Family::new_with_constructor(|| Histogram::new(linear_buckets(9.0, 10.0, 10)));
        registry.register(
            "risk_percentile",
            "Patients' percentiles of risk in the training cohort",
            percentiles.clone(),
        );
        Self {
            latency,
            percentiles,
            requests: register(&mut registry, "requests", "Requests answered"),
            errors: register(&mut registry, "errors", "Requests refused or failed, by the problem's code"),
            patients: register(&mut registry, "patients", "Patients scored, exploratory ones left out"),
            imputed: register(&mut registry, "field_imputed", "Patients scored without this field"),
            out_of_range: register(
                &mut registry,
                "field_out_of_range",
                "Patients scored with this field outside its training range",
            ),
            reloads: register(&mut registry, "model_reloads", "Changes of a model's file"),
            feedback: register(&mut registry, "card_feedback", "CDS Hooks cards accepted or overridden"),
            models: register(&mut registry, "model_info", "The models being served"),
            ready: register(&mut registry, "ready", "1 while predictions can be given"),
            registry,
        }
    }

    pub fn count_request(&self, route: RouteLabels, status: u16, error: Option<&str>, took: Duration) {
        self.latency.get_or_create(&route).observe(took.as_secs_f64());
        let labels = |last| [("route", route.route.clone()), ("model", route.model.clone()), last];
        self.requests.get_or_create(&labels(("status", status.to_string()))).inc();
        if let Some(code) = error {
            self.errors.get_or_create(&labels(("code", code.to_owned()))).inc();
        }
    }

    pub fn count_patient(&self, model: &str, Prediction { imputed, warnings, risk_percentile, .. }: &Prediction<'_>) {
        if let Some(percentile) = *risk_percentile {
            self.percentiles.get_or_create(&[("model", model.to_owned())]).observe(percentile.into());
        }
        self.patients.get_or_create(&[("model", model.to_owned())]).inc();
        let labels = |field: &str| [("model", model.to_owned()), ("field", field.to_owned())];
        for field in imputed {
            self.imputed.get_or_create(&labels(field)).inc();
        }
        let out_of_range = warnings.iter().filter(|warning| warning.code == "outside_training_range");
        for field in out_of_range.filter_map(|warning| warning.field.as_deref()) {
            self.out_of_range.get_or_create(&labels(field)).inc();
        }
    }

    pub fn count_reload(&self, model: &str, loaded: bool) {
        let outcome = if loaded { "loaded" } else { "refused" };
        self.reloads.get_or_create(&[("model", model.to_owned()), ("outcome", outcome.to_owned())]).inc();
    }

    pub fn count_feedback(&self, model: &str, outcome: &str) {
        self.feedback.get_or_create(&[("model", model.to_owned()), ("outcome", outcome.to_owned())]).inc();
    }

    /// All the metrics as OpenMetrics text, with the gauges set to the server's present state.
    pub fn encode<'a>(
        &self,
        ready: bool,
        models: impl Iterator<Item = ModelId<'a>>,
    ) -> Result<String, std::fmt::Error> {
        self.ready.set(ready.into());
        self.models.clear();
        for model in models {
            self.models.get_or_create(&[("model", model.name.to_owned()), ("digest", model.digest.to_owned())]).set(1);
        }
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text)
    }
}
