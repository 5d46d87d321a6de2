// Plays every controller and operator on a bare API server: writes statuses, healthy or not, and serves the node ports.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { ApiClient, pathOf } from "./api-client";
import type { ApiServer } from "./api-server";
import { ProbeRunner } from "./probe-runner";
import { workload } from "./stand-in-sources";

type Status = (well: boolean, object: any) => object;

const condition = (type: string, well: boolean) => ({
  conditions: [
    { type, status: well ? "True" : "False", reason: "Test", message: "", lastTransitionTime: "2026-01-01T00:00:00Z" },
  ],
});

const rollout: Status = (well, { metadata, spec: { replicas = 1 } }) => {
  const ready = well ? replicas : 0;
  return {
    observedGeneration: metadata.generation,
    replicas,
    updatedReplicas: replicas,
    readyReplicas: ready,
    availableReplicas: ready,
  };
};

const daemons: Status = (well, { metadata }) => ({
  observedGeneration: metadata.generation,
  ...{ desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1 },
  ...{ numberReady: Number(well), numberAvailable: Number(well) },
});

const cephPhase: Status = (well) => ({ phase: well ? "Ready" : "Progressing" });
const [CEPH, CNPG] = ["ceph.rook.io/v1", "postgresql.cnpg.io/v1"];

const STATUSES: [apiVersion: string, kind: string, status?: Status][] = [
  ["apps/v1", "Deployment", rollout],
  ["apps/v1", "StatefulSet", rollout],
  ["apps/v1", "DaemonSet", daemons],
  [CEPH, "CephCluster", (well) => ({ phase: "Ready", ceph: { health: well ? "HEALTH_OK" : "HEALTH_ERR" } })],
  ...["CephBlockPool", "CephFilesystem", "CephObjectStore"].map((kind): [string, string, Status] => [
    CEPH,
    kind,
    cephPhase,
  ]),
  ["objectbucket.io/v1alpha1", "ObjectBucketClaim", (well) => ({ phase: well ? "Bound" : "Pending" })],
  ["cert-manager.io/v1", "Certificate", (well) => condition("Ready", well)],
  ["cert-manager.io/v1", "ClusterIssuer", (well) => condition("Ready", well)],
  [
    CNPG,
    "Cluster",
    (well) => ({
      phase: well ? "Cluster in healthy state" : "Failing over",
      ...condition("ContinuousArchiving", well),
    }),
  ],
  [CNPG, "Database", (well) => ({ applied: well })],
  [
    "barmancloud.cnpg.io/v1",
    "ObjectStore",
    (well) => ({ serverRecoveryWindow: well ? { pg: { lastSuccessfulBackupTime: "2026-01-01T00:00:00Z" } } : null }),
  ],
  ["monitoring.coreos.com/v1", "Prometheus"],
  ["monitoring.coreos.com/v1", "Alertmanager"],
];

const core = (kind: string, name: string, body: object) => ({ apiVersion: "v1", kind, metadata: { name }, ...body });

/** What an operator creates for an object, beside it. */
const PRODUCTS: Record<string, (object: any) => object[]> = {
  CephCluster: ({ spec }) => [
    core("ConfigMap", "rook-ceph-csi-config", { data: { "csi-cluster-config-json": '[{"monitors":["mon"]}]' } }),
    ...spec.storage.nodes
      .flatMap(({ devices }: any) => devices)
      .map((_: unknown, index: number) => ({
        ...workload("osd"),
        metadata: { name: `rook-ceph-osd-${index}`, labels: { app: "rook-ceph-osd" } },
      })),
  ],
  CephObjectStore: ({ metadata }) => [workload(`rook-ceph-rgw-${metadata.name}-a`)],
  ObjectBucketClaim: ({ metadata: { name } }) => [
    core("ConfigMap", name, { data: { BUCKET_NAME: `${name}-generated` } }),
    core("Secret", name, { stringData: { AWS_ACCESS_KEY_ID: `${name}-id`, AWS_SECRET_ACCESS_KEY: `${name}-hidden` } }),
  ],
  Prometheus: ({ metadata }) => [workload(`prometheus-${metadata.name}`, "StatefulSet")],
  Alertmanager: ({ metadata }) => [workload(`alertmanager-${metadata.name}`, "StatefulSet")],
};

/** Rook saves each object once through its Go types, which drop a plain `false` and add empty structures. */
function asRookWritesIt(object: any) {
  const spec = JSON.parse(JSON.stringify(object.spec), (key, value) => {
    if (key === "nodes") return value.map((node: object) => ({ ...node, resources: {} }));
    return value === false && key !== "useAllDevices" ? undefined : value;
  });
  return { ...object, spec };
}

export class Controllers {
  readonly api: ApiClient;
  readonly probes: ProbeRunner;
  private well = true;
  private readonly written = new Map<string, string>();
  private readonly ports = new Map<number, http.Server>();

  constructor(private readonly server: ApiServer) {
    this.api = new ApiClient(server);
    this.probes = new ProbeRunner(this.api);
  }

  /** One pass, which leaves everything healthy, or everything ill. */
  async reconcile(well = true) {
    this.well = well;
    for (const [apiVersion, kind, status] of STATUSES) {
      for (const object of await this.api.list(apiVersion, kind)) await this.update(object, status?.(well, object));
    }
    await this.serveNodePorts();
    await this.injectCaBundles();
    await this.probes.runNewJobs();
  }

  /** Keeps everything healthy until `work` has ended. */
  async during<T>(work: Promise<T>): Promise<T> {
    let isOver = false;
    const over = work.then(
      () => (isOver = true),
      () => (isOver = true),
    );
    while (!isOver) await this.reconcile().then(() => Promise.race([over, sleep(500)]));
    return work;
  }

  close() {
    for (const port of this.ports.values()) port.close();
    this.probes.close();
    this.api.close();
  }

  private async update(object: any, status: object = {}) {
    const { uid, namespace } = object.metadata;
    if (this.written.get(uid) === JSON.stringify(status)) return;
    if (object.apiVersion === CEPH && !this.written.has(uid)) {
      const { code, body } = await this.api.call("PUT", pathOf(object), asRookWritesIt(object));
      if (code !== 200) throw new Error(body.message);
    }
    for (const product of this.written.has(uid) ? [] : (PRODUCTS[object.kind]?.(object) ?? [])) {
      await this.api.create({ ...product, metadata: { ...(product as any).metadata, namespace } });
    }
    const { code, body } = await this.api.call("PATCH", `${pathOf(object)}/status`, { status });
    if (code !== 200) throw new Error(body.message);
    this.written.set(uid, JSON.stringify(status));
  }

  private async serveNodePorts() {
    const answer: http.RequestListener = (_, response) => response.writeHead(this.well ? 200 : 503).end();
    const read = (file: string) => fs.readFileSync(path.join(this.server.folder, file));
    for (const { name, nodePort } of (await this.api.list("v1", "Service")).flatMap(({ spec }) => spec.ports ?? [])) {
      if (!nodePort || this.ports.has(nodePort)) continue;
      const tls = { cert: read("apiserver.crt"), key: read("apiserver.key") };
      const listener = name === "https" ? https.createServer(tls, answer) : http.createServer(answer);
      this.ports.set(nodePort, listener);
      await once(listener.listen(nodePort, "127.0.0.1"), "listening");
    }
  }

  /** As cert-manager and CloudNativePG do. It must not count as drift. */
  private async injectCaBundles() {
    for (const kind of ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"]) {
      for (const found of await this.api.list("admissionregistration.k8s.io/v1", kind)) {
        if (found.webhooks.every(({ clientConfig }: any) => clientConfig.caBundle)) continue;
        const caBundle = this.api.ca.toString("base64");
        const webhooks = found.webhooks.map((webhook: any) => ({
          ...webhook,
          clientConfig: { ...webhook.clientConfig, caBundle },
        }));
        await this.api.call("PATCH", pathOf(found), { webhooks });
      }
    }
  }
}
