// Takes one snapshot of each bound Ceph block volume, and keeps the newest that are ready.
import { readFileSync } from "node:fs";

const { API_URL, TOKEN_FILE, SNAPSHOT_CLASS, DRIVER, KEEP } = process.env;
const SNAPSHOTS = "/apis/snapshot.storage.k8s.io/v1";
const SCHEDULED = "nestor/scheduled";

async function call(method, path, body) {
  const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
  const response = await fetch(API_URL + path, {
    method,
    headers: { authorization: `Bearer ${readFileSync(TOKEN_FILE, "utf8").trim()}`, "content-type": type },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${await response.text()}`);
  return response.json();
}

async function snapshot({ namespace, name }) {
  const path = `${SNAPSHOTS}/namespaces/${namespace}/volumesnapshots`;
  const { items } = await call("GET", `${path}?labelSelector=${encodeURIComponent(SCHEDULED)}`);
  await call("POST", path, {
    apiVersion: "snapshot.storage.k8s.io/v1",
    kind: "VolumeSnapshot",
    metadata: { generateName: `${name.slice(0, 50)}-`, labels: { [SCHEDULED]: String(Date.now()) } },
    spec: { volumeSnapshotClassName: SNAPSHOT_CLASS, source: { persistentVolumeClaimName: name } },
  });
  // Only ready ones count, so a run of failures never pushes out the last good snapshot.
  const ready = items.filter(
    ({ spec, status }) => spec.source.persistentVolumeClaimName === name && status?.readyToUse,
  );
  ready.sort((a, b) => b.metadata.labels[SCHEDULED] - a.metadata.labels[SCHEDULED]);
  for (const { metadata, status } of ready.slice(Number(KEEP))) {
    // Its class may retain the content, which is meant for a namespace that is deleted by mistake.
    const content = status.boundVolumeSnapshotContentName;
    if (content)
      await call("PATCH", `${SNAPSHOTS}/volumesnapshotcontents/${content}`, { spec: { deletionPolicy: "Delete" } });
    await call("DELETE", `${path}/${metadata.name}`);
  }
  console.log(`${namespace}/${name}: snapshot requested`);
}

const classes = (await call("GET", "/apis/storage.k8s.io/v1/storageclasses")).items
  .filter(({ provisioner }) => provisioner === DRIVER)
  .map(({ metadata }) => metadata.name);

for (const { metadata, spec, status } of (await call("GET", "/api/v1/persistentvolumeclaims")).items) {
  if (!classes.includes(spec.storageClassName) || status.phase !== "Bound" || metadata.deletionTimestamp) continue;
  await snapshot(metadata).catch((error) => {
    console.error(error.message);
    process.exitCode = 1;
  });
}
