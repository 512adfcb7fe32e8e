// Plays an EHR: loads an export into Medplum's FHIR server, runs a service's prefetch queries there, and calls the hook.
import { readFileSync } from "node:fs";
import { indexSearchParameterBundle, indexStructureDefinitionBundle } from "@medplum/core";
import { readJson } from "@medplum/definitions";
import { FhirRouter, MemoryRepository, makeSimpleRequest } from "@medplum/fhir-router";

const [exported, services, ...patients] = process.argv.slice(2);
for (const part of ["types", "resources"]) indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${part}.json`));
indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));
const [router, store] = [new FhirRouter(), new MemoryRepository()];
for (const line of readFileSync(exported, "utf8").trim().split("\n")) await store.createResource(JSON.parse(line));

const [service] = (await (await fetch(services)).json()).services;
for (const patientId of patients) {
  const prefetch = {};
  for (const [key, template] of Object.entries(service.prefetch)) {
    // This server wants the type in a reference that is searched for.
    const query = template.replace("patient={{", "patient=Patient/{{").replace("{{context.patientId}}", patientId);
    const [outcome, resource] = await router.handleRequest(makeSimpleRequest("GET", query), store);
    prefetch[key] = resource ?? outcome;
  }
  const body = JSON.stringify({ hook: service.hook, hookInstance: patientId, context: { patientId }, prefetch });
  const headers = { "content-type": "application/json" };
  const reply = await fetch(`${services}/${service.id}`, { method: "POST", headers, body });
  if (!reply.ok) throw new Error(await reply.text());
}
