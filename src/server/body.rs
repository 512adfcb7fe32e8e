//! Reads a JSON body within its limits of size and time, and the server's budget of memory.

use std::fmt::Display;
use std::marker::PhantomData;
use std::sync::Arc;

use axum::body::HttpBody;
use axum::extract::{FromRequest, Request};
use axum::http::{StatusCode, header};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeSeed;

use super::app::App;
use super::caller::lane_of;
use super::capacity::{Capacity, MAX_SMALL_BODY_BYTES};
use super::error::ApiError;
use super::fair_share::{Lane, Taken};
use crate::schema::Problem;

/// Bodies up to this size do not count against the memory budget, so single patients are still answered when larger
/// bodies have used it up.
const UNBUDGETED_BYTES: usize = 16 << 10;
/// The parser's message can quote the caller's text, so it is cut to this length.
const MAX_MESSAGE_CHARS: usize = 300;

/// A request body of at most `LIMIT` bytes that was sent as JSON.
pub struct JsonBody<const LIMIT: usize> {
    bytes: Vec<u8>,
    /// Its part of the memory for small bodies or, once it has outgrown that, for large ones.
    budget: Option<Taken>,
}

impl<const LIMIT: usize> FromRequest<Arc<App>> for JsonBody<LIMIT> {
    type Rejection = ApiError;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, ApiError> {
        let content_type = request.headers().get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let media_type = content_type.and_then(|value| value.split(';').next()).unwrap_or("").trim();
        if !["application/json", "application/fhir+json"].iter().any(|json| media_type.eq_ignore_ascii_case(json)) {
            let detail = "send the body with Content-Type: application/json";
            return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "not_json", detail));
        }
        if request
            .headers()
            .get(header::CONTENT_ENCODING)
            .is_some_and(|own| !own.as_bytes().eq_ignore_ascii_case(b"identity"))
        {
            return Err(ApiError::new(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "compressed_body",
                "send the body without a Content-Encoding",
            ));
        }
        let too_large = || ApiError::too_large(format!("the body is over this route's limit of {} MiB", LIMIT >> 20));
        let (lane, mut body) = (lane_of(request.extensions(), app)?, request.into_body());
        if body.size_hint().lower() > LIMIT as u64 {
            return Err(too_large());
        }
        let read = async {
            let mut read = Self { bytes: Vec::new(), budget: None };
            while let Some(frame) = body.frame().await {
                let frame =
                    frame.map_err(|_| ApiError::new(StatusCode::BAD_REQUEST, "bad_body", "the body was cut off"))?;
                let data = frame.into_data().unwrap_or_default();
                if read.len() + data.len() > LIMIT {
                    return Err(too_large());
                }
                read.extend(&data, body.size_hint().lower() as usize, &app.capacity, lane)?;
            }
            Ok(read)
        };
        let slow = || ApiError::new(StatusCode::REQUEST_TIMEOUT, "slow_body", "the body did not arrive in time");
        tokio::time::timeout(app.options.body_timeout, read).await.map_err(|_| slow())?
    }
}

impl<const LIMIT: usize> JsonBody<LIMIT> {
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Memory is taken as the bytes arrive, so that a caller who promises much and sends little holds little.
    fn extend(&mut self, data: &[u8], to_come: usize, capacity: &Capacity, lane: Lane) -> Result<(), ApiError> {
        let (before, after) = (self.len(), self.len() + data.len());
        if after > UNBUDGETED_BYTES {
            let is_large = after > MAX_SMALL_BODY_BYTES;
            let supply = if is_large { &capacity.large_bodies } else { &capacity.small_bodies };
            match &mut self.budget {
                Some(held) if is_large == (before > MAX_SMALL_BODY_BYTES) => {
                    held.merge(supply.take(lane, data.len() as u32)?)
                }
                budget => {
                    *budget = Some(supply.take(lane, after as u32)?);
                    self.bytes
                        .reserve_exact(data.len() + if is_large { to_come } else { to_come.min(MAX_SMALL_BODY_BYTES) });
                    capacity.note_use();
                }
            }
        }
        self.bytes.extend_from_slice(data);
        Ok(())
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> Result<T, ApiError> {
        self.parse_with(PhantomData)
    }

    pub fn parse_with<'a, R: DeserializeSeed<'a>>(&'a self, reader: R) -> Result<R::Value, ApiError> {
        let json = str::from_utf8(&self.bytes).map_err(malformed)?.trim_start_matches('\u{feff}');
        // serde would otherwise accept an array, and read its items as the struct's fields in order.
        if json.trim_start().starts_with('[') {
            return Err(misshapen("the body has to be an object"));
        }
        let mut source = serde_json::Deserializer::from_str(json);
        reader.deserialize(&mut source).and_then(|value| source.end().map(|()| value)).map_err(unreadable)
    }
}

/// Text that is not JSON is a 400; JSON of the wrong shape is a 422.
pub fn unreadable(fault: serde_json::Error) -> ApiError {
    if fault.is_data() { misshapen(&fault.to_string()) } else { malformed(fault) }
}

fn malformed(fault: impl Display) -> ApiError {
    ApiError::new(StatusCode::BAD_REQUEST, "malformed_json", format!("the body is not JSON: {fault}"))
}

fn misshapen(fault: &str) -> ApiError {
    Problem::new("wrong_shape", None, fault.chars().take(MAX_MESSAGE_CHARS).collect::<String>()).into()
}
