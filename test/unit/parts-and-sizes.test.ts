import { builtInPhase, plansOf } from "../../components/catalogue";
import { contractOf } from "../../model/contract";
import { allParts } from "../../model/phase/parts";
import { ownObjects } from "../../model/phase/plan-contents";
import { keepsSize, keptFields, NO_TAKE_OVER } from "../../model/cluster/take-over";
import { allSizings, refuseShrinking, sizedVolumes, sizeOf } from "../../model/phase/sizes";
import { layersOn } from "../../model/topology/graph";
import type { Topology } from "../../model/topology/types";
import { checkId } from "../../model/verdicts/health/check-names";
import { classifyServingCeph } from "../../model/verdicts/health/storage";
import { wholePlatform } from "../support/platforms";
import { topologyOf } from "../support/topology";

const objectsOf = (phase: string, topology: Topology, kind: string): any[] =>
  ownObjects(builtInPhase(phase).plan(topology)).filter((object) => object.kind === kind);

test.each([
  [{ without: ["grafanna"] }, /without\[0\]: grafanna is not a part. Did you mean grafana\?/],
  [{ without: ["portal"] }, /It is a phase: take it out of `layers`/],
  [
    { layers: ["obs"], without: ["mailpit"] },
    /alertmanager needs mailpit. Keep mailpit, or leave alertmanager out too/,
  ],
  [{ layers: ["gitops-seed"], without: ["argocd"] }, /the phase gitops-seed needs argocd/],
  [{ sizes: { postgress: { cpu: 1 } } }, /Did you mean postgres\?/],
  [{ sizes: { mlflow: { storage: "1GiB" } } }, /mlflow has no volume of its own/],
  [{ sizes: { postgres: { cpu: "0.0" } } }, /a number of cores/],
  [{ sizes: { postgres: { memory: "2MiB", storage: "1MiB" } } }, /Give it 256MiB or more.*Give it 1GiB or more/s],
  [{ layers: ["mlflow"], kubernetes: { version: "1.32.9" } }, /dataops needs Kubernetes 1.33 or later/],
])("%j is refused", (file, cause) => expect(() => topologyOf(file)).toThrow(cause));

test("a need counts only in a phase that is mounted", () => {
  expect(topologyOf({ layers: ["gitops"], without: ["argocd", "mailpit"] }).without).toEqual(["argocd", "mailpit"]);
});

test.each([...allParts()])("without %s, no object, gate or endpoint of its phase is its own", (part, { phase }) => {
  const without = [...allParts()].flatMap(([name, { needs }]) => (name === part || needs?.includes(part) ? name : []));
  const layers = layersOn("local-path").filter((layer) => layer !== "gitops-seed");
  const traces = (topology: Topology) => {
    const plan = plansOf(topology).get(phase)!;
    const objects = ownObjects(plan).filter(({ kind }) => kind !== "NetworkPolicy");
    const names = [
      objects.map(({ metadata }) => metadata.namespace ?? metadata.name),
      // Its database stays, with its data.
      plan.gate.checks.filter((check) => !checkId(check).includes("database")),
      contractOf(topology).map(({ id }) => id),
    ];
    return JSON.stringify(names).includes(part);
  };
  expect([[], without].map((parts) => traces(wholePlatform("local-path", { layers, without: parts })))).toEqual([
    true,
    false,
  ]);
});

test("PostgreSQL is small on a bench and large on prod, and commits on two instances", () => {
  const specs = ["bench", "prod"].map(
    (target_kind) => objectsOf("dataops", wholePlatform("ceph", { target_kind }), "Cluster")[0].spec,
  );
  expect(specs).toMatchObject([
    { storage: { size: "5Gi" }, resources: { limits: { memory: "1Gi" } }, postgresql: { synchronous: { number: 1 } } },
    {
      storage: { size: "500Gi" },
      resources: { requests: { cpu: "250m", memory: "512Mi" }, limits: { memory: "2Gi" } },
    },
  ]);
});

test("sizes are spelt as the API server keeps them, and a request never passes its limit", () => {
  const topology = topologyOf({
    target_kind: "prod",
    sizes: { postgres: { storage: "1024 GB", memory: "0.375GiB", cpu: 0.5 } },
  });
  expect(sizeOf(topology, allSizings().get("postgres")!)).toEqual({
    storage: "1Ti",
    cpu: "500m",
    memory: "384Mi",
    memoryLimit: "384Mi",
  });
});

test.each([...allSizings()])("sizes.%s reaches its phase, and so does its storage", (service, { phase, claims }) => {
  const backend = service === "seaweedfs" ? "local-path" : "ceph";
  const sizes = { [service]: { memory: "1777MiB", ...(claims && { storage: "3TiB" }) } };
  const plan = JSON.stringify(builtInPhase(phase).plan(wholePlatform(backend, { sizes })));
  expect([plan.includes('"1777Mi"'), plan.includes('"storage":"3Ti"')]).toEqual([true, Boolean(claims)]);
});

test("a claim that is larger than its size is refused, unless a template made it and the file is unreachable", () => {
  const claim = (place: string): any => {
    const [namespace, name] = place.split("/");
    return { metadata: { namespace, name }, spec: { resources: { requests: { storage: "20G" } } } };
  };
  const judge =
    (place: string, sizes: object = {}) =>
    () => {
      const topology = wholePlatform("local-path", { sizes });
      refuseShrinking(topology, sizedVolumes(topology, ["dataops", "monitoring"]), [claim(place)]);
    };
  expect(judge("postgres/pg-2")).toThrow(
    "postgres/pg-2 has 19074Mi, and would get 5Gi. Set sizes.postgres.storage to 19074Mi or more.",
  );
  expect(judge("postgres/pg-2", { postgres: { storage: "19074Mi" } })).not.toThrow();
  expect(judge("postgres/pg-2-of-mine")).not.toThrow();
  expect(judge("monitoring/storage-loki-0")).not.toThrow();
  expect(judge("monitoring/storage-loki-0", { loki: { storage: "6GiB" } })).toThrow(/sizes.loki.storage/);
});

test.each([
  ["postgres", { kind: "Cluster", name: "pg", spec: (size: string) => ({ storage: { size } }) }],
  [
    "gitea",
    {
      kind: "PersistentVolumeClaim",
      name: "gitea-data",
      spec: (storage) => ({ resources: { requests: { storage } } }),
    },
  ],
])("a take-over keeps the size of %s, until the file gives another", (service, { kind, name, spec }) => {
  const sized = (size: string) => ({
    apiVersion: "v1",
    kind,
    metadata: { namespace: service, name },
    spec: spec(size),
  });
  const record = { ...NO_TAKE_OVER, kept: keptFields(sized("500Gi"), sized("50Gi")) };
  const claimsOf = (one: string) => allSizings().get(one)!.claims!(wholePlatform("ceph"));
  expect(keepsSize(record, claimsOf(service), "500Gi")).toBe(true);
  expect(keepsSize(record, claimsOf(service), "600Gi")).toBe(false);
  expect(keepsSize(record, claimsOf("registry"), "500Gi")).toBe(false);
});

test("`bounded` expires the logs' bucket alone", () => {
  const topology = wholePlatform("ceph", { persistence: { mode: "bounded" } });
  const claims = ["monitoring", "dataops", "mlflow"].flatMap((phase) =>
    objectsOf(phase, topology, "ObjectBucketClaim"),
  );
  expect(claims.map(({ spec }) => "additionalConfig" in spec)).toEqual([true, false, false]);
});

test("Ceph's gate waits for an upgrade, though the cluster serves", () => {
  const judge = (image: string, overall: object) => {
    const status = {
      phase: "Ready",
      version: { image, version: "20.2.4-0" },
      ceph: { health: "HEALTH_OK", versions: { overall } },
    };
    const cluster: any = { spec: { cephVersion: { image: "new" } }, status };
    return classifyServingCeph(cluster, [{ status: { readyReplicas: 1 } } as any], 1).detail;
  };
  const upgraded = { "ceph version 20.2.4 (a) tentacle": 5 };
  expect([
    judge("old", {}),
    judge("new", { ...upgraded, "ceph version 20.2.1 (b) tentacle": 3 }),
    judge("new", upgraded),
  ]).toEqual([
    "has not begun its upgrade to new",
    "is upgrading to 20.2.4, with 3 daemons to go",
    "is HEALTH_OK with 1 OSDs",
  ]);
});
