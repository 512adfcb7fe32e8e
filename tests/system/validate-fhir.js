// Reads a JSON array of resources, and prints the faults that two validators find in them.
import { readFileSync } from "node:fs";
import { indexStructureDefinitionBundle, validateResource } from "@medplum/core";
import { readJson } from "@medplum/definitions";
import { Fhir } from "fhir";

for (const part of ["types", "resources"]) indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${part}.json`));
const faults = [];
for (const resource of JSON.parse(readFileSync(0, "utf8"))) {
  const verdict = new Fhir().validate(resource, { errorOnUnexpected: true });
  if (!verdict.valid) faults.push({ by: "fhir", messages: verdict.messages });
  try {
    validateResource(resource);
  } catch (fault) {
    faults.push({ by: "medplum", messages: fault.message });
  }
}
console.log(JSON.stringify(faults));
