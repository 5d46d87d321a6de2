// Sends one run to Marquez as OpenLineage events, then reports what Marquez says of that run.
import { writeFileSync } from "node:fs";

const { MARQUEZ_URL, RUN_ID, REPORT_FILE } = process.env;

async function call(path, body) {
  const response = await fetch(`${MARQUEZ_URL}/api/v1/${path}`, {
    ...(body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) }),
    signal: AbortSignal.timeout(30_000),
  });
  if (!response.ok) throw new Error(`Marquez answered ${response.status} on /api/v1/${path}`);
  return response;
}

async function report() {
  for (const eventType of ["START", "COMPLETE"]) {
    await call("lineage", {
      eventType,
      eventTime: new Date().toISOString(),
      producer: "urn:nestor:lineage-proof",
      schemaURL: "https://openlineage.io/spec/2-0-2/OpenLineage.json#/$defs/RunEvent",
      run: { runId: RUN_ID },
      job: { namespace: "nestor", name: "lineage-proof" },
      inputs: [{ namespace: "nestor", name: "proof.input" }],
      outputs: [{ namespace: "nestor", name: "proof.output" }],
    });
  }
  const { id, state } = await (await call(`jobs/runs/${RUN_ID}`)).json();
  return { id, state };
}

writeFileSync(
  REPORT_FILE,
  JSON.stringify(await report().catch((error) => ({ error: error.cause?.code ?? error.message }))),
);
