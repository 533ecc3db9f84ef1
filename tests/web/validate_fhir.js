// Prints what Medplum finds wrong with the FHIR R4 Bundle on standard input, as a JSON list.
import { readFileSync } from "node:fs";
import { indexStructureDefinitionBundle, validateResource } from "@medplum/core";
import { readJson } from "@medplum/definitions";

for (const part of ["types", "resources"]) indexStructureDefinitionBundle(readJson(`fhir/r4/profiles-${part}.json`));

function issues(resource) {
  try {
    return validateResource(resource);
  } catch (error) {
    if (!error.outcome) throw error;
    return error.outcome.issue;
  }
}

const bundle = JSON.parse(readFileSync(0, "utf8"));
// Medplum follows no reference within a bundle, so each becomes TYPE/ID, as it would on a server.
const targets = new Map(bundle.entry.map(({ fullUrl, resource }) => [fullUrl, `${resource.resourceType}/${resource.id}`]));
const resolved = JSON.parse(JSON.stringify(bundle), (key, value) => (key === "reference" && targets.get(value)) || value);
const found = issues(resolved);
console.log(JSON.stringify(found.map((issue) => `${issue.severity}: ${issue.expression}: ${issue.details.text}`)));
