//! `riskforest fhir`: helps to write a FHIR mapping and to try it on a chart.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use riskforest::ehr::{self, Assessment, Chart, Mapping, Reading};
use riskforest::report::{percent, short};
use riskforest::{Error, Predictor, Problem};

use super::console;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a mapping to start from, as NAME.fhir.toml beside the model
    Starter { model: PathBuf },
    /// Show what a Bundle would yield, and why
    Show {
        model: PathBuf,
        bundle: PathBuf,
        /// The day or time of the assessment [default: now]
        #[arg(long, value_name = "DATE", value_parser = Assessment::at)]
        as_of: Option<Assessment>,
        /// The mapping [default: NAME.fhir.toml beside the model]
        #[arg(long, value_name = "FILE")]
        mapping: Option<PathBuf>,
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
    /// Turn a Bulk FHIR export into a table of patients
    Extract(super::extract::Args),
}

pub fn run(command: Command) -> Result<()> {
    match command {
        Command::Starter { model } => {
            let (toml, path) = (ehr::starter(&Predictor::open(&model)?)?, Mapping::path_for(&model));
            std::fs::File::create_new(&path)
                .and_then(|mut file| file.write_all(toml.as_bytes()))
                .map_err(|cause| Error::io(&path, cause))?;
            console::note(&format!("Wrote {}. Fill it in, and try it with `riskforest fhir show`.", path.display()));
            Ok(())
        }
        Command::Extract(args) => super::extract::run(args),
        Command::Show { model, bundle, as_of, mapping, json: as_json } => {
            let predictor = Predictor::open(&model)?;
            console::note_if_outdated(&model, predictor.card());
            let mapping = Mapping::load(&mapping.unwrap_or_else(|| Mapping::path_for(&model)), &predictor)?;
            mapping.never_filled.iter().for_each(|note| console::note(&format!("note: {note}")));
            let json = std::fs::read_to_string(&bundle).map_err(|cause| Error::io(&bundle, cause))?;
            let read = || -> Result<Reading> {
                let request = ehr::Request::parse(serde_json::from_str(json.trim_start_matches('\u{feff}'))?)?;
                Ok(Reading::of_chart(
                    &Chart::from_bundle(request.bundle)?,
                    &mapping.chart,
                    as_of.unwrap_or(request.at),
                )?)
            };
            let reading = read().with_context(|| bundle.display().to_string())?;
            if as_json { show_json(&predictor, &mapping, &reading) } else { show(&predictor, &mapping, &reading) }
        }
    }
}

fn show_json(predictor: &Predictor, mapping: &Mapping, reading: &Reading) -> Result<()> {
    let rules = mapping.chart.rules.iter().zip(&reading.findings).map(|(rule, finding)| (&rule.name, finding));
    let [fields, inputs] = [0..mapping.chart.fields, mapping.chart.fields..usize::MAX]
        .map(|part| rules.clone().take(part.end).skip(part.start).collect::<std::collections::BTreeMap<_, _>>());
    let (patient, timeline) = (reading.patient(predictor), mapping.timeline(predictor, reading)?);
    let prediction = patient.as_ref().ok().map(|patient| predictor.predict(patient, &timeline));
    let times = riskforest::api::TimesJson::new(&timeline);
    console::print_json(&serde_json::json!({
        "as_of": reading.at.written(),
        "subject": reading.subject,
        "eligibility": reading.eligibility,
        "fields": fields,
        "inputs": inputs,
        "prediction": prediction.as_ref().map(|own| riskforest::api::PredictionAnswer::new("", predictor, own, &times, None)),
        "errors": patient.as_ref().err(),
    }))?;
    patient
        .map(drop)
        .map_err(|problems| anyhow::anyhow!("the model would refuse this chart: {}", Problem::summary(&problems)))
}

fn show(predictor: &Predictor, mapping: &Mapping, reading: &Reading) -> Result<()> {
    let rows = predictor.card().fields.iter().zip(&reading.findings).map(|(field, finding)| {
        let value = finding
            .value
            .as_ref()
            .map_or("imputed".into(), |value| format!("{value} {}", field.unit.as_deref().unwrap_or("")));
        [
            field.name.clone(),
            value,
            finding.date.clone().unwrap_or_default(),
            finding.basis.clone().unwrap_or_default(),
            finding.remarks.join("; "),
        ]
    });
    console::print(&console::paragraphs([
        format!("As of {}", reading.at.written()),
        console::headed(["Field", "Value", "Date", "From", "Remarks"], rows),
        reading.outside_population().map(|reason| format!("{reason} There would be no card.")).unwrap_or_default(),
    ]))?;
    let patient = match reading.patient(predictor) {
        Ok(patient) => patient,
        Err(problems) => bail!("the model would refuse this chart: {}", Problem::summary(&problems)),
    };
    let prediction = predictor.predict(&patient, &mapping.timeline(predictor, reading)?);
    let lines = |name: &str, risks: &[f64]| -> Vec<[String; 2]> {
        mapping
            .horizons
            .iter()
            .zip(risks)
            .map(|(horizon, &risk)| [format!("{name} within {}", horizon.label), percent(risk)])
            .collect()
    };
    let competing = lines("Competing risk", prediction.competing_risk.as_deref().unwrap_or_default());
    let risks = lines("Risk", &prediction.risk).into_iter().chain(competing);
    let warnings = prediction.warnings.iter().map(|warning| ["Warning".to_owned(), warning.to_string()]);
    console::print(&format!(
        "\n{}",
        console::table(risks.chain([["Relative risk".into(), short(prediction.relative_risk)]]).chain(warnings))
    ))
}
