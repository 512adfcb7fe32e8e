"""The server among a hospital's other systems: a FHIR server and an OpenID provider."""

import csv
import json
import math
import os
import random
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from conftest import BINARY, PATIENT, PREDICT, ROOT, TOOLS, call, free_port, run, wait_ready, wait_until

LOINC, SNOMED, ICD = "http://loinc.org", "http://snomed.info/sct", "http://hl7.org/fhir/sid/icd-10-cm"
RXNORM, RACE = "http://www.nlm.nih.gov/research/umls/rxnorm", "urn:oid:2.16.840.1.113883.6.238"
RACE_URL = "http://hl7.org/fhir/us/core/StructureDefinition/us-core-race"
# Each result's code, unit, least value and greatest value. The last four are only inputs of formulas.
RESULTS = {
    "bun": ("3094-0", "mg/dL", 10, 60),
    "sodium": ("2951-2", "mmol/L", 128, 146),
    "hgb": ("718-7", "g/dL", 9, 17),
    "glucose": ("2345-7", "mg/dL", 70, 250),
    "pulse": ("8867-4", "/min", 50, 120),
    "lvef": ("10230-1", "%", 10, 40),
    "systolic": ("8480-6", "mm[Hg]", 85, 160),
    "weight": ("29463-7", "kg", 50, 120),
    "height": ("8302-2", "cm", 150, 195),
    "creatinine": ("2160-0", "mg/dL", 0.6, 3),
    "uptake": ("60842-2", "mL/min", 700, 2500),
}
DRUGS = {"blocker": "20352", "digoxin": "3407", "diuretic": "4603", "inhibitor": "29046"}
FORMULAS = {
    "bmi": "weight / (height / 100)^2",
    "crcl": "(140 - age) * weight * (0.85 + 0.15 * male) / (72 * creatinine)",
    "vo2": "uptake / weight",
}


def heart_failure_mapping():
    def presence(source, code):
        return f'source = "{source}"\ncodes = ["{code}"]\npresent = 1\nabsent = 0'

    rules = {
        "fields.age": 'source = "age"',
        "fields.male": 'source = "sex"\nvalues = { female = 0, male = 1 }',
        "fields.black": f'source = "extension"\nurl = "{RACE_URL}"\nvalues = {{ "{RACE}|2054-5" = 1 }}\notherwise = 0',
        "fields.cad": presence("condition", f"{ICD}|I25.*"),
        "fields.diabetes": presence("condition", f"{ICD}|E11.*"),
        "fields.cabg": presence("procedure", f"{SNOMED}|232717009"),
    }
    rules |= {f"fields.{name}": presence("medication", f"{RXNORM}|{code}") for name, code in DRUGS.items()}
    rules |= {f"fields.{name}": f'source = "formula"\nformula = "{text}"' for name, text in FORMULAS.items()}
    for at, (name, (code, unit, *_)) in enumerate(RESULTS.items()):
        rule = f'source = "observation"\ncodes = ["{LOINC}|{code}"]\nmax_age_days = 365\nunits = {{ "{unit}" = 1 }}'
        rules[f"{'fields' if at < 7 else 'inputs'}.{name}"] = rule
    head = 'horizons = ["1 year"]\n[population]\nmin_age = 18\n'
    return head + "".join(f"[{name}]\n{rule}\n" for name, rule in rules.items())


def simulated_chart(name, chance):
    """One patient's resources, and the true value of each of the 20 fields."""

    def ago(days):
        return (datetime.now(UTC) - timedelta(days)).date().isoformat()

    def concept(system, code):
        return {"coding": [{"system": system, "code": code}]}

    def add(kind, **members):
        own = {"resourceType": kind, "id": f"{name}-{len(chart)}", "subject": {"reference": f"Patient/{name}"}}
        chart.append(own | members)

    true = {field: chance.randrange(2) for field in ["male", "black", "cad", "diabetes", "cabg", *DRUGS]}
    days = chance.randrange(30 * 365, 85 * 365)
    race = {"url": "ombCategory", "valueCoding": {"system": RACE, "code": ["2106-3", "2054-5"][true["black"]]}}
    person = {"resourceType": "Patient", "id": name, "birthDate": ago(days), "gender": ["female", "male"][true["male"]]}
    chart = [person | {"extension": [{"url": RACE_URL, "extension": [race]}]}]
    for field, (code, unit, least, most) in RESULTS.items():
        true[field] = round(chance.uniform(least, most), 1)
        for value, day in [(true[field], ago(9)), (least, ago(200))]:
            amount = {"value": value, "code": unit}
            add("Observation", status="final", code=concept(LOINC, code), effectiveDateTime=day, valueQuantity=amount)
    for code in [code for field, code in [("cad", "I25.10"), ("diabetes", "E11.9")] if true[field]]:
        add("Condition", code=concept(ICD, code), onsetDateTime=ago(900))
    if true["cabg"]:
        add("Procedure", status="completed", code=concept(SNOMED, "232717009"), performedDateTime=ago(800))
    for drug in [concept(RXNORM, code) for field, code in DRUGS.items() if true[field]]:
        add("MedicationRequest", status="active", intent="order", authoredOn=ago(99), medicationCodeableConcept=drug)
    true["age"] = days / 365.25
    weight, height, creatinine, uptake = (true.pop(field) for field in list(RESULTS)[7:])
    clearance = (140 - true["age"]) * weight / (72 * creatinine) * (1 if true["male"] else 0.85)
    return chart, true | {"bmi": 1e4 * weight / height**2, "crcl": clearance, "vo2": uptake / weight}


def test_twenty_fields_are_the_same_from_an_export_and_from_a_fhir_servers_prefetch(start, tmp_path):
    chance, port = random.Random(1), free_port()
    charts, truths = zip(*(simulated_chart(f"p{at}", chance) for at in range(200)), strict=True)
    (tmp_path / "export").mkdir()
    exported, today = tmp_path / "export/all.ndjson", datetime.now(UTC).date()
    exported.write_text("".join(json.dumps(resource) + "\n" for chart in charts for resource in chart))
    (tmp_path / "hf.fhir.toml").write_text(heart_failure_mapping())
    times = [math.ceil(chance.expovariate(1 / (60 * true["vo2"]))) for true in truths]
    rows = [f"p{at},{today},{min(time, 1500)},{int(time < 1500)}\n" for at, time in enumerate(times)]
    (tmp_path / "index.csv").write_text("subject,as_of,time,status\n" + "".join(rows))
    run(BINARY, "fhir", "extract", "hf.fhir.toml", "export", "--index", "index.csv", "--out", "hf.csv", cwd=tmp_path)
    for row, true in zip(csv.DictReader((tmp_path / "hf.csv").read_text().splitlines()), truths, strict=True):
        assert len(true) == 20 and {field: float(row[field]) for field in true} == pytest.approx(true, rel=1e-3)

    run(BINARY, *"train hf.csv --time time --event status --time-unit days --out hf.rf".split(), cwd=tmp_path)
    start(BINARY, "serve", "hf.rf", "--listen", f"127.0.0.1:{port}", cwd=tmp_path)
    wait_ready(port)
    services = f"http://127.0.0.1:{port}/cds-services"
    # The FHIR server reads all of its resources for each search, so it gets only a few charts.
    exported.write_text("".join(json.dumps(resource) + "\n" for chart in charts[:5] for resource in chart))
    run("node", ROOT / "tests/system/prefetch.js", exported, services, *(f"p{at}" for at in range(5)))
    records = [json.loads(line) for line in run(BINARY, "audit", "export", cwd=tmp_path).splitlines()]
    served = [record["patient"] for record in records if record["kind"] == "prediction"]
    for patient, true in zip(served, truths[:5], strict=True):
        assert {field: float(value) for field, value in patient.items()} == pytest.approx(true, rel=1e-3)


class Provider:
    """A real OpenID provider, with a certificate of its own."""

    def __init__(self, start, folder):
        self.launch, self.port, self.cert, self.key = start, free_port(), folder / "cert.pem", folder / "key.pem"
        self.issuer, self.curl = (
            f"https://127.0.0.1:{self.port}",
            ["curl", "-s", "--noproxy", "*", "--cacert", self.cert],
        )
        request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        run("openssl", *request.split(), "-addext", "basicConstraints=CA:FALSE", "-out", self.cert, "-keyout", self.key)

    def start(self, *callback):
        process = self.launch("node", ROOT / "tests/system/provider.js", self.port, self.cert, self.key, *callback)
        ask = [*self.curl, f"{self.issuer}/jwks"]
        wait_until(lambda: subprocess.run(ask, capture_output=True, check=False).returncode == 0)
        return process


def test_a_person_signs_in_through_oauth2_proxy_and_is_named_in_the_log(serve, start, tmp_path):
    provider, port, front, url = Provider(start, tmp_path), free_port(), free_port(), f"sqlite://{tmp_path}/audit.db"
    base, jar = f"http://127.0.0.1:{front}", tmp_path / "cookies"
    provider.start(f"{base}/oauth2/callback")
    serve(port, url, "--trust-gateway", "--client-header", "X-Forwarded-Email")
    flags = (
        f"--provider oidc --oidc-issuer-url {provider.issuer} --client-id calculator --client-secret secret"
        f" --cookie-secret {'s' * 32} --email-domain example.org --code-challenge-method S256 --skip-provider-button"
        f" --redirect-url {base}/oauth2/callback --upstream http://127.0.0.1:{port}"
        f" --http-address 127.0.0.1:{front} --cookie-secure=false --provider-ca-file {provider.cert}"
    )
    start(TOOLS / "conda/bin/oauth2-proxy", *flags.split(), env={})
    wait_ready(port)
    wait_until(lambda: call(front, "/ping")[0] == 200)
    assert call(front, PREDICT, PATIENT)[0] in (302, 401, 403)
    browse = [*provider.curl, "-L", "-b", jar, "-c", jar, "-o", tmp_path / "page", "-w", "%{url_effective}"]
    at = run(*browse, base)
    for form in ["prompt=login&login=clinician&password=any", "prompt=consent"]:
        at = run(*browse, at, "-d", form)
    assert at == f"{base}/" and "assets/main.js" in (tmp_path / "page").read_text()
    claim = ["-H", "X-Forwarded-Email: other@example.org", "-H", "Content-Type: application/json"]
    run(*browse, *claim, base + PREDICT, "-d", json.dumps(PATIENT))
    assert json.loads(run(BINARY, "audit", "export", "--audit", url))["client"] == "clinician@example.org"


def test_a_providers_keys_are_followed_through_a_rotation_and_kept_through_an_outage(start, model, tmp_path):
    provider, port = Provider(start, tmp_path), free_port()
    issuer, curl = provider.issuer, provider.curl

    def token(scope=""):
        form = f"grant_type=client_credentials&client_id=ehr&client_secret=secret{scope}"
        return json.loads(run(*curl, f"{issuer}/token", "-d", form))["access_token"]

    def status(token):
        headers = ["-H", f"Authorization: Bearer {token}", "-H", "Content-Type: application/json"]
        body = json.dumps(PATIENT)
        return run(*curl, *headers, "-o", os.devnull, "-w", "%{http_code}", "-d", body, f"127.0.0.1:{port}{PREDICT}")

    process = provider.start()
    flags = f"--listen 127.0.0.1:{port} --audit off --jwt-issuer {issuer}={issuer}/jwks --jwt-audience urn:riskforest"
    start(BINARY, "serve", model, *flags.split(), env={"SSL_CERT_FILE": str(provider.cert)})
    wait_ready(port)
    old = token()
    assert [status(old), status(token("&scope=riskforest:metrics"))] == ["200", "403"]
    process.kill()
    process.wait()
    assert status(old) == "200"
    provider.start()
    new = token()
    wait_until(lambda: status(new) == "200")
    assert status(old) == "401"
