//! The models being served.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use axum::http::StatusCode;

use super::error::ApiError;
use super::metrics::Metrics;
use super::watch::Watched;
use crate::api::PatientWriter;
use crate::api::{ModelId, TimesJson};
use crate::audit::ModelFile;
use crate::ehr::Mapping;
use crate::error::{Error, Result};
use crate::format;
use crate::predict::{Predictor, Timeline, retraining_advice};

pub enum ModelSource {
    /// A model file, named by its stem and picked up again when it changes.
    File(PathBuf),
    /// The bytes of a model file, and the text of its FHIR mapping.
    Memory { name: String, bytes: Vec<u8>, mapping: Option<String> },
}

/// A loaded model, with everything that is prepared once for all its requests.
pub struct ServedModel {
    pub file: Arc<ModelFile>,
    pub predictor: Predictor,
    pub mapping: Option<Mapping>,
    /// The times of the curve that a caller gets without asking for any.
    /// A model with delayed entry has none, since it needs `from`.
    pub default_times: Option<(Timeline, TimesJson)>,
    /// Writes the values that were used, for the audit log.
    pub patient_writer: PatientWriter,
}

impl ModelSource {
    fn name(&self) -> String {
        match self {
            Self::File(path) => format::name_of(path),
            Self::Memory { name, .. } => name.clone(),
        }
    }

    fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::File(path) => vec![path.clone(), Mapping::path_for(path)],
            Self::Memory { .. } => Vec::new(),
        }
    }

    fn load(&self) -> Result<ServedModel> {
        let (bytes, predictor, mapping) = match self {
            Self::File(path) => {
                let bytes = format::read_bytes(path)?;
                let predictor = Predictor::from_bytes(&bytes).map_err(|fault| fault.in_file(path))?;
                let beside = Some(Mapping::path_for(path)).filter(|beside| beside.exists());
                let mapping = beside.map(|beside| Mapping::load(&beside, &predictor));
                (bytes, predictor, mapping)
            }
            Self::Memory { name, bytes, mapping } => {
                let predictor = Predictor::from_bytes(bytes)?;
                let mapping = mapping.as_ref().map(|toml| Mapping::parse(name, toml, &predictor));
                (bytes.clone(), predictor, mapping)
            }
        };
        if let Some(advice) = retraining_advice(predictor.card()) {
            tracing::warn!(model = self.name(), "{advice}");
        }
        let mapping = mapping.transpose()?;
        if let Some(note) = mapping.as_ref().and_then(|own| own.never_filled.as_ref()) {
            tracing::warn!(model = self.name(), "{note}");
        }
        let file = ModelFile::new(self.name(), predictor.digest().to_owned(), bytes);
        let with_json = |timeline: Timeline| (timeline.clone(), TimesJson::new(&timeline));
        let default_times = predictor.timeline(&predictor.card().curve_times(None)).ok().map(with_json);
        let patient_writer = PatientWriter::new(&predictor.card().fields);
        Ok(ServedModel { default_times, patient_writer, file: Arc::new(file), predictor, mapping })
    }
}

impl ServedModel {
    pub fn name(&self) -> &str {
        &self.file.name
    }

    pub fn id(&self) -> ModelId<'_> {
        ModelId { name: &self.file.name, digest: &self.file.digest }
    }
}

pub struct Models(BTreeMap<String, Watched<ServedModel>>);

impl Models {
    pub fn load(sources: Vec<ModelSource>) -> Result<Self> {
        let mut models = BTreeMap::new();
        for source in sources {
            let name = source.name();
            let watched = Watched::new(source.files(), move || source.load())?;
            if models.insert(name.clone(), watched).is_some() {
                return Err(Error::Options(format!(
                    "two models are named {name:?}; a model's name is its file's stem"
                )));
            }
        }
        Ok(Self(models))
    }

    pub fn all(&self) -> Vec<Arc<ServedModel>> {
        self.0.values().map(Watched::get).collect()
    }

    /// The models that have a FHIR mapping.
    pub fn mapped(&self) -> Vec<Arc<ServedModel>> {
        self.0.values().map(Watched::get).filter(|served| served.mapping.is_some()).collect()
    }

    pub fn get(&self, name: &str) -> std::result::Result<Arc<ServedModel>, ApiError> {
        self.0.get(name).map(Watched::get).ok_or_else(|| {
            let detail = "there is no such model; /v1/models lists them";
            ApiError::new(StatusCode::NOT_FOUND, "unknown_model", detail)
        })
    }

    pub fn contains(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Loads the models whose files have changed. They serve only after [`Models::replace`].
    pub fn load_changed(&self, metrics: &Metrics) -> Vec<ServedModel> {
        let load = |(name, watched): (&String, &Watched<ServedModel>)| {
            let refuse = |fault: &Error| {
                metrics.count_reload(name, false);
                tracing::error!(model = name, %fault, "changed model refused; the old one keeps serving");
            };
            watched.load_changed()?.inspect_err(refuse).ok()
        };
        self.0.iter().filter_map(load).collect()
    }

    /// Returns the model that was serving under that name.
    pub fn replace(&self, served: ServedModel, metrics: &Metrics) -> Option<Arc<ServedModel>> {
        let file = served.file.clone();
        let old = self.0.get(&file.name)?.replace(Arc::new(served));
        metrics.count_reload(&file.name, true);
        tracing::info!(model = file.name, digest = file.digest, "model reloaded");
        Some(old)
    }
}
