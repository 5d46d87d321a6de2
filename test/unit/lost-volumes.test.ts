import execa from "execa";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { copyFor, lostVolumes } from "../../model/backup/lost-volumes";

const ON_CEPH = { csi: { driver: "rook-ceph.rbd.csi.ceph.com" } };
const onNode = (node: string) => ({
  hostPath: { path: "/data" },
  nodeAffinity: {
    required: { nodeSelectorTerms: [{ matchExpressions: [{ key: "kubernetes.io/hostname", values: [node] }] }] },
  },
});
const ofInstance = (name: string, role = "PG_DATA") => ({
  "cnpg.io/cluster": "pg",
  "cnpg.io/instanceName": name,
  "cnpg.io/pvcRole": role,
});

function pair(claim: string, source: object, labels?: object): any {
  const [namespace, name] = claim.includes("/") ? claim.split("/") : ["app", claim];
  const annotations = { "pv.kubernetes.io/provisioned-by": "some" };
  const spec = { ...source, capacity: { storage: "1Gi" }, claimRef: { namespace, name, uid: name } };
  const status = { phase: "Bound" };
  return {
    volume: { metadata: { name, annotations }, spec, status },
    claim: { metadata: { namespace, name, uid: name, labels }, spec: { volumeName: name }, status },
  };
}

function lost(
  pairs: any[],
  { copied = [] as string[], survivors = [] as string[], whole = [] as string[], isCephNew = false },
) {
  const volumes = copied.map((name) => ({
    name,
    claim: `app/${name}`,
    database: name.startsWith("pg") ? "app/pg" : undefined,
  }));
  const remains: any = { survivors, whole, isCephNew, manifest: { volumes, buckets: [] } };
  const found = lostVolumes(
    pairs.map(({ volume }) => volume),
    pairs.map(({ claim }) => claim),
    new Map([["app/pg", "pg-1"]]),
    remains,
  );
  return found.map(({ volume, isReplica, isDead }) =>
    [volume.metadata.name, isReplica && "replica", !isDead && "kept"].filter(Boolean).join(" "),
  );
}

const MIXED = [
  pair("lost", onNode("cp")),
  pair("near", onNode("worker")),
  pair("ceph", ON_CEPH),
  pair("nfs", { nfs: {} }),
];
const ALL = ["lost", "near", "ceph", "nfs"];
const POSTGRES = ["cp", "worker", "other"].map((node, at) =>
  pair(`pg-${at + 1}`, onNode(node), ofInstance(`pg-${at + 1}`)),
);

test.each([
  ["only what the lost node held, where others survive", { copied: ALL, survivors: ["worker"] }, ["lost"]],
  ["nothing that is still on that node's disk", { copied: ALL, survivors: ["worker"], whole: ["lost"] }, []],
  [
    "all but a Ceph that is whole, where none does, and keeps what may still hold data",
    { copied: ALL, whole: ["near"] },
    ["lost", "near kept", "nfs kept"],
  ],
  ["no whole volume that has no copy", { whole: ["near"], isCephNew: true }, ["lost", "ceph"]],
])("a restore renews %s", (_, remains, expected) => expect(lost(MIXED, remains)).toEqual(expected));

test("PostgreSQL comes back from one copy, unless an instance with newer rows has survived", () => {
  expect(lost(POSTGRES, { copied: ["pg-1"], whole: ["pg-2"] })).toEqual(["pg-1", "pg-2 replica kept", "pg-3 replica"]);
  expect(lost(POSTGRES, { copied: ["pg-1"], survivors: ["worker", "other"] })).toEqual(["pg-1 replica"]);
  const manifest: any = { volumes: [{ name: "former", claim: "app/pg-3", database: "app/pg" }] };
  expect(copyFor(manifest, "pg-1", POSTGRES[0].claim)).toBe(manifest.volumes[0]);
});

test("a backup takes the database first and the registry last, and leaves replicas, WAL and buckets to their own copies", async () => {
  const all = [
    pair("registry/registry-pvc", ON_CEPH),
    pair("s3/seaweedfs-data", ON_CEPH),
    pair("idle", ON_CEPH),
    pair("pg-1", ON_CEPH, ofInstance("pg-1")),
    pair("pg-2", ON_CEPH, ofInstance("pg-2")),
    pair("pg-2-wal", ON_CEPH, ofInstance("pg-2", "PG_WAL")),
  ];
  const pods = all
    .filter(({ claim }) => claim.metadata.name !== "idle")
    .map(({ claim: { metadata } }) => ({
      metadata,
      spec: { nodeName: "node1", volumes: [{ persistentVolumeClaim: { claimName: metadata.name } }] },
      status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] },
    }));
  const databases = [{ metadata: { namespace: "app", name: "pg" }, status: { currentPrimary: "pg-2" } }];
  const input = JSON.stringify([all.map(({ volume }) => volume), all.map(({ claim }) => claim), pods, databases]);
  const code = "import json, sys, cluster; print(json.dumps(cluster.sort_out(*json.load(sys.stdin))))";
  const { stdout } = await execa("python3", ["-Bc", code], { cwd: path.join(packageRoot, "artifacts/backup"), input });
  expect(
    JSON.parse(stdout).map(({ name, heldBy, database, pod }: any) => [name, heldBy ?? database, Boolean(pod)]),
  ).toEqual([
    ["pg-2", "app/pg", true],
    ["idle", undefined, false],
    ["pg-1", "app/pg", true],
    ["pg-2-wal", "app/pg", true],
    ["seaweedfs-data", "buckets", true],
    ["registry-pvc", undefined, true],
  ]);
});
