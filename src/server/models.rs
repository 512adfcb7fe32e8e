//! The models being served.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::http::StatusCode;

use super::error::ApiError;
use super::metrics::Metrics;
use super::watch::Watched;
use crate::audit::ModelFile;
use crate::error::{Error, Result};
use crate::model;
use crate::predict::Predictor;
use crate::schema::text;

pub enum ModelSource {
    /// A model file, named by its stem and picked up again when it changes.
    File(PathBuf),
    Memory {
        name: String,
        bytes: Vec<u8>,
    },
}

pub struct Served {
    pub file: Arc<ModelFile>,
    pub predictor: Predictor,
}

impl Served {
    fn new(name: &str, bytes: Vec<u8>) -> Result<Self> {
        let predictor = Predictor::from_bytes(&bytes)?;
        let file = ModelFile { name: name.to_owned(), digest: predictor.digest().to_owned(), bytes };
        Ok(Self { file: Arc::new(file), predictor })
    }

    fn open(name: &str, path: &Path) -> Result<Self> {
        Self::new(name, model::read_bytes(path)?).map_err(|fault| fault.in_file(path))
    }

    pub fn name(&self) -> &str {
        &self.file.name
    }
}

pub struct Models(BTreeMap<String, Watched<Served>>);

impl Models {
    pub fn load(sources: Vec<ModelSource>) -> Result<Self> {
        let mut models = BTreeMap::new();
        for source in sources {
            let name = match &source {
                ModelSource::File(path) => model::name_of(path),
                ModelSource::Memory { name, .. } => name.clone(),
            };
            let own = name.clone();
            let watched = match source {
                ModelSource::File(path) => Watched::new(vec![path.clone()], move || Served::open(&own, &path))?,
                ModelSource::Memory { bytes, .. } => {
                    Watched::new(Vec::new(), move || Served::new(&own, bytes.clone()))?
                }
            };
            if models.insert(name.clone(), watched).is_some() {
                return Err(Error::Options(format!(
                    "two models are named {name:?}; a model's name is its file's stem"
                )));
            }
        }
        Ok(Self(models))
    }

    pub fn all(&self) -> Vec<Arc<Served>> {
        self.0.values().map(Watched::get).collect()
    }

    pub fn get(&self, name: &str) -> std::result::Result<Arc<Served>, ApiError> {
        self.0.get(name).map(Watched::get).ok_or_else(|| {
            let detail = format!("there is no such model; the models are {}", text::listed(self.0.keys()));
            ApiError::new(StatusCode::NOT_FOUND, "unknown_model", detail)
        })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Picks up changed files, and returns the models that are new.
    pub fn reload(&self, metrics: &Metrics) -> Vec<Arc<Served>> {
        let reload = |(name, watched): (&String, &Watched<Served>)| {
            let outcome = watched.reload()?;
            metrics.count_reload(name, outcome.is_ok());
            match &outcome {
                Ok(served) => tracing::info!(model = name, digest = served.file.digest, "model reloaded"),
                Err(fault) => tracing::error!(model = name, %fault, "changed model refused; the old one keeps serving"),
            }
            outcome.ok()
        };
        self.0.iter().filter_map(reload).collect()
    }
}
