"""What the server emits, against independent validators."""

import json
import sys
from pathlib import Path

from conftest import ROOT, call, free_port, run, wait_ready
from fhir.resources.R4B import get_fhir_model_class


def test_every_kind_of_fhir_resource_passes_three_validators(serve):
    port = free_port()
    serve(port, "off")
    wait_ready(port)
    request = (ROOT / "examples/pbc/predict-request.json").read_text()
    bodies = [
        request,
        request.replace("31712002", "1")
        .replace("1966-12-01", "1936")
        .replace("2026-12-01", "2026-12-01T09:00:00+05:30"),
        request.replace("2026-12-01", "2030-01-01"),
        request.replace("g/L", "g/dL"),
        request.replace('"gender"', '"deceasedBoolean": true, "gender"'),
        request.replace("pbc-routine", "other"),
        "{",
    ]
    replies = [call(port, "/fhir/RiskAssessment/$predict", body) for body in bodies]
    replies += [
        call(port, "/fhir/metadata"),
        call(port, "/fhir/OperationDefinition/predict"),
        call(port, "/cds-services/x", {}),
    ]
    assert [status for status, _ in replies] == [200, 200, 422, 422, 422, 404, 400, 200, 200, 404]
    resources = [json.loads(body) for _, body in replies]
    for resource in resources:
        get_fhir_model_class(resource["resourceType"]).model_validate(resource)
    validate = ["node", ROOT / "tests/system/validate-fhir.js"]
    assert json.loads(run(*validate, input=json.dumps(resources))) == []
    spoiled = resources[0] | {"status": "done", "prediction": [{"probabilityDecimal": 150}]}
    assert {fault["by"] for fault in json.loads(run(*validate, input=json.dumps([spoiled])))} == {"fhir", "medplum"}


def test_schemathesis_finds_no_5xx_and_nothing_outside_the_spec(serve, tmp_path):
    port = free_port()
    serve(port, f"sqlite://{tmp_path}/audit.db")
    wait_ready(port)
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    options = ["--url", f"http://127.0.0.1:{port}", "--checks", checks, "--max-examples", "40", "--seed", "1"]
    run(Path(sys.executable).with_name("schemathesis"), "run", ROOT / "openapi.yaml", *options, cwd=tmp_path)
