//! The prediction for one patient.

use std::borrow::Cow;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Response;
use serde::Deserialize;
use utoipa::ToSchema;
use uuid::Uuid;

use super::request::{
    InputRefusals, NamedModel, PatientSchema, Refusals, RequestOptions, begin_audit, example_patient, json_response,
};
use crate::api::{PredictionAnswer, TimesJson};
use crate::audit::{Kind, Record, pack};
use crate::limits::MAX_PATIENT_BODY_BYTES;
use crate::predict::{Patient, Prediction, Timeline, TimelineOptions};
use crate::schema::Problem;
use crate::schema::json::PatientJson;
use crate::server::app::App;
use crate::server::body::JsonBody;
use crate::server::caller::Caller;
use crate::server::error::ApiError;
use crate::server::models::ServedModel;
use crate::server::pending_audit::PendingAudit;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PredictRequest<'a> {
    #[serde(borrow)]
    #[schema(value_type = PatientSchema)]
    patient: PatientJson<'a>,
    /// In the model's time unit. Without them, the curve has up to 100 points.
    #[schema(min_items = 1, max_items = 1000, example = json!([365, 1826]))]
    times: Option<Vec<f64>>,
    /// Everything is for a patient who is still free of any event at this time. A model with delayed entry needs it.
    from: Option<f64>,
    /// Whether to add 95% intervals.
    interval: Option<bool>,
    /// The caller's own reference, which is echoed and audited.
    #[schema(max_length = 200, example = "case-1")]
    subject: Option<String>,
    /// The answer is 409 unless this model is serving.
    model_digest: Option<String>,
    /// A what-if: marked so in the audit log, and left out of the input metrics.
    exploratory: Option<bool>,
}

/// The times of a request's curves, both prepared for the model and written as JSON.
pub struct CurveTimes<'a> {
    pub timeline: Cow<'a, Timeline>,
    pub json: Cow<'a, TimesJson>,
}

impl<'a> CurveTimes<'a> {
    pub fn of(timeline: &'a Timeline) -> Self {
        Self { timeline: Cow::Borrowed(timeline), json: Cow::Owned(TimesJson::new(timeline)) }
    }

    /// The times that the caller asked for, or else the model's default ones.
    pub fn new(
        served: &'a ServedModel,
        asked: Option<&[f64]>,
        from: Option<f64>,
        interval: Option<bool>,
    ) -> Result<Self, Problem> {
        let options = TimelineOptions { from, interval: interval.unwrap_or(false), ..TimelineOptions::default() };
        if let Some((timeline, json)) =
            served.default_times.as_ref().filter(|_| asked.is_none() && options == TimelineOptions::default())
        {
            return Ok(Self { timeline: Cow::Borrowed(timeline), json: Cow::Borrowed(json) });
        }
        let times = asked.map_or_else(|| Cow::Owned(served.predictor.card().curve_times(from)), Cow::Borrowed);
        let timeline = served.predictor.timeline_with(&times, options)?;
        Ok(Self { json: Cow::Owned(TimesJson::new(&timeline)), timeline: Cow::Owned(timeline) })
    }
}

/// The patient and the times, or one error that lists everything that is wrong with either.
pub fn patient_and_times<T>(
    patient: Result<Patient, Vec<Problem>>,
    times: Result<T, Problem>,
) -> Result<(Patient, T), ApiError> {
    match (patient, times) {
        (Ok(patient), Ok(times)) => Ok((patient, times)),
        (patient, times) => Err(patient.err().into_iter().flatten().chain(times.err()).collect::<Vec<_>>().into()),
    }
}

/// A prediction as it is sent and audited.
pub struct WrittenAnswer {
    pub id: Uuid,
    pub json: String,
    /// `None` if the audit log is off.
    pub record: Option<Record>,
}

/// Writes a prediction's answer and its record, and counts it in the metrics.
pub fn write_answer(
    app: &App,
    pending: &PendingAudit,
    subject: Option<&str>,
    patient: &Patient,
    prediction: &Prediction<'_>,
    times: &CurveTimes<'_>,
) -> Result<WrittenAnswer, ApiError> {
    let served = &pending.served;
    if !pending.exploratory {
        app.metrics.count_patient(served.name(), prediction);
    }
    let answer = PredictionAnswer::new(served.name(), &served.predictor, prediction, &times.json, subject);
    let json = answer.to_json()?;
    let result = || {
        pack(&json, times.timeline.times(), prediction)
            .map_or_else(|| (json.clone(), None), |(rest, curve)| (rest, Some(curve)))
    };
    let record = pending
        .record(answer.id, Kind::Prediction, Some(patient), result)
        .map(|own| Record { subject: subject.map(str::to_owned), ..own });
    Ok(WrittenAnswer { id: answer.id, json, record })
}

/// Does what [`write_answer`] does, and adds the record to the request's.
pub fn record_prediction(
    app: &App,
    pending: &mut PendingAudit,
    patient: &Patient,
    prediction: &Prediction<'_>,
    times: &CurveTimes<'_>,
) -> Result<WrittenAnswer, ApiError> {
    let mut answer = write_answer(app, pending, pending.subject.as_deref(), patient, prediction, times)?;
    pending.extend(answer.record.take());
    Ok(answer)
}

/// One patient's relative risk and survival curve
#[utoipa::path(
    post, path = "/v1/models/{name}/predict", tag = "predictions",
    request_body(content = PredictRequest, example = json!({"patient": example_patient(), "times": [365, 1826]})),
    params(("name" = String, Path, example = "pbc-routine")),
    responses((status = 200, description = "The prediction", body = PredictionAnswer), Refusals, InputRefusals),
)]
pub async fn predict(
    State(app): State<Arc<App>>,
    caller: Caller,
    NamedModel(served): NamedModel,
    body: JsonBody<MAX_PATIENT_BODY_BYTES>,
) -> Result<Response, ApiError> {
    let turn = app.turn(&app.capacity.predictions, &caller).await?;
    let PredictRequest { patient, times, from, interval, subject, model_digest, exploratory } = body.parse()?;
    let mut pending = begin_audit(&app, &served, RequestOptions { subject, model_digest, exploratory })?;
    let predictor = &served.predictor;
    let accepted = patient_and_times(
        predictor.accept(patient.encode(predictor.encoder())),
        CurveTimes::new(&served, times.as_deref(), from, interval),
    );
    let (patient, times) = match accepted {
        Ok(accepted) => accepted,
        Err(refusal) => {
            pending.refuse(refusal.code, &refusal.errors);
            return app.commit(caller.call, pending).await.and(Err(refusal));
        }
    };
    // Under load, this lets the other waiting requests be parsed before any is scored. Doing one kind of work for many
    // requests keeps its tables in the processor's cache, which answers 2 to 7% more requests a second.
    tokio::task::yield_now().await;

    // One prediction takes some tens of microseconds, which is less than handing it to another thread would cost.
    let prediction = predictor.predict(&patient, &times.timeline);
    let answer = record_prediction(&app, &mut pending, &patient, &prediction, &times)?;
    app.commit(caller.call, pending).await?;
    drop(turn);
    if app.audit.is_none() {
        // Likewise, this sends the answers in groups, as waiting for the audit log does. The client is woken once for
        // each group instead of once for each answer, which gains up to 15%.
        tokio::task::yield_now().await;
    }
    Ok(json_response(answer.json))
}
