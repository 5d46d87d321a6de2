// Plays one night of the mounted snapshot CronJob: its real script, on this machine, under its service account.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { CEPH_BLOCK_CLASS } from "../../model/topology/storage";
import { pathOf, type ApiClient } from "./api-client";
import type { ApiServer } from "./api-server";

const CLAIMS = [
  ["on-ceph", CEPH_BLOCK_CLASS, "Bound"],
  ["unbound", CEPH_BLOCK_CLASS, "Pending"],
  ["elsewhere", "rook-cephfs", "Bound"],
];

/** With one old snapshot to keep. Returns the names of the snapshots that are left, all marked ready. */
export async function takeSnapshots(server: ApiServer, api: ApiClient): Promise<string[]> {
  for (const [name, storageClassName, phase] of CLAIMS) {
    const spec = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
    const claim = { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { namespace: "default", name }, spec };
    await api.create(claim);
    await api.call("PATCH", `${pathOf(claim)}/status`, { status: { phase } });
  }

  const [{ metadata, spec }] = (await api.list("batch/v1", "CronJob")).filter(
    ({ metadata }) => metadata.namespace === "rook-ceph",
  );
  const { serviceAccountName, containers } = spec.jobTemplate.spec.template.spec;
  const env = {
    ...Object.fromEntries(containers[0].env.map(({ name, value }: any) => [name, value])),
    API_URL: api.url,
    NODE_EXTRA_CA_CERTS: path.join(server.folder, "apiserver.crt"),
    TOKEN_FILE: path.join(server.folder, "snapshot-token"),
    KEEP: "1",
  };
  fs.writeFileSync(
    env.TOKEN_FILE,
    await server.kubectl.run(["create", "token", serviceAccountName, "-n", metadata.namespace]),
  );
  await execa(process.execPath, containers[0].command.slice(1), { env });

  const snapshots = await api.list("snapshot.storage.k8s.io/v1", "VolumeSnapshot");
  for (const snapshot of snapshots)
    await api.call("PATCH", `${pathOf(snapshot)}/status`, { status: { readyToUse: true } });
  return snapshots.map(({ metadata }) => metadata.name);
}
