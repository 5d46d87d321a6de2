import { foreignObjects, tracesOf, usersClaims, wipePerimeter } from "../../adapters/kube/perimeter";
import { Unreachable } from "../../model/common/errors";
import { holds, type Live } from "../../model/verdicts/health/live";
import { PHASE_LABEL } from "../../model/phase/kube-object";
import type { Perimeter } from "../../model/phase";
import { hasSharedCrds, startApiServer, type ApiServer } from "../support/api-server";
import { builtInPhase } from "../../components/catalogue";
import { ownObjects } from "../../model/phase/plan-contents";
import { wholePlatform } from "../support/platforms";
import { given } from "../support/skip";
import { workload } from "../support/stand-in-sources";

const own = { labels: { [PHASE_LABEL]: "demo" } };
const stuck = { finalizers: ["example.org/never"] };
const perimeter: Perimeter = {
  namespaces: ["demo", "theirs", "never-made"],
  crdGroups: ["example.org"],
  storageClasses: ["demo", "their-class"],
  labelled: [
    { resource: "clusterrole.rbac.authorization.k8s.io" },
    { resource: "configmap", namespace: "kube-system" },
    { resource: "absent.example.net" },
  ],
};

const object = (apiVersion: string, kind: string, place: string, metadata: object = {}, body: object = {}) => {
  const [name, namespace] = place.split("/").reverse();
  return { apiVersion, kind, metadata: { name, namespace, ...metadata }, ...body };
};
const definition = (kind: string, metadata: object) => {
  const plural = `${kind.toLowerCase()}s`;
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema: { type: "object" } } }];
  const spec = { group: "example.org", scope: "Namespaced", names: { kind, plural }, versions };
  return object("apiextensions.k8s.io/v1", "CustomResourceDefinition", `${plural}.example.org`, metadata, { spec });
};
const storage = (storageClassName: string, metadata: object) => {
  const common = { storageClassName, accessModes: ["ReadWriteOnce"] };
  const volumes = [{ name: "data", persistentVolumeClaim: { claimName: storageClassName } }];
  return [
    object("storage.k8s.io/v1", "StorageClass", storageClassName, metadata, { provisioner: "example.org/disks" }),
    object(
      "v1",
      "PersistentVolume",
      storageClassName,
      {},
      { spec: { ...common, capacity: { storage: "1Gi" }, hostPath: { path: "/x" } } },
    ),
    object(
      "v1",
      "PersistentVolumeClaim",
      `default/${storageClassName}`,
      {},
      { spec: { ...common, resources: { requests: { storage: "1Gi" } } } },
    ),
    object(
      "v1",
      "Pod",
      `default/${storageClassName}`,
      {},
      { spec: { containers: [{ name: "a", image: "a" }], volumes } },
    ),
  ];
};

let server: ApiServer;
let before: string;
const KINDS = "namespaces,crds,storageclasses,pv,pvc,pods,clusterroles,configmaps,gadgets";
const everything = () => server.kubectl.run(["get", KINDS, "--all-namespaces", "-o", "name"]);
const established = async () => {
  while (!(await server.kubectl.list<Live>("crd")).every((crd) => holds(crd, "Established")));
};

beforeAll(async () => {
  server = await startApiServer();
  await server.apply(
    object("v1", "Namespace", "theirs"),
    definition("Gadget", {}),
    ...storage("their-class", {}),
    object("v1", "ConfigMap", "kube-system/theirs", { labels: { [PHASE_LABEL]: "other" } }),
    object("v1", "ConfigMap", "default/undeclared-place", own),
  );
  await established();
  await server.apply(object("example.org/v1", "Gadget", "theirs/kept"));
  before = await everything();
  await server.apply(
    object("v1", "Namespace", "demo", own),
    definition("Widget", { ...own, ...stuck }),
    ...storage("demo", own),
    object("v1", "ConfigMap", "demo/planted", stuck),
    object("v1", "ConfigMap", "kube-system/demo", own),
    object("rbac.authorization.k8s.io/v1", "ClusterRole", "demo", own),
  );
  await established();
  await server.apply(object("example.org/v1", "Widget", "default/planted", stuck));
}, 180_000);

afterAll(() => server?.stop());

test("what lacks the phase's label is foreign", async () => {
  const refs = ["theirs", "demo", "absent"].map((name) => ({ resource: "configmap", namespace: "kube-system", name }));
  const unknown = { resource: "absent.example.net", name: "a" };
  expect(await foreignObjects(server.kubectl, "demo", perimeter, [...refs, unknown])).toEqual([
    "namespace theirs",
    "customresourcedefinition gadgets.example.org",
    "configmap kube-system/theirs",
  ]);
});

test("traces are the phase's own objects, claims and volumes", async () => {
  expect((await tracesOf(server.kubectl, "demo", perimeter)).sort()).toEqual([
    "clusterrole demo",
    "configmap kube-system/demo",
    "customresourcedefinition widgets.example.org",
    "namespace demo",
    "persistentvolume demo",
    "persistentvolumeclaim default/demo",
    "storageclass demo",
  ]);
});

test("without force, a stuck finalizer stops the wipe before the operator's namespace goes", async () => {
  const wipe = wipePerimeter(server.kubectl, "demo", perimeter, { force: false, log: () => {}, patienceSeconds: 1 });
  await expect(wipe).rejects.toThrow("widget default/planted (held by example.org/never)");
  const namespace = await server.kubectl.get<Live>({ resource: "namespace", name: "demo" });
  expect(namespace?.status).toEqual({ phase: "Active" });
});

test("with force, the cluster is as it was before, and a second wipe does nothing", async () => {
  const lines: string[] = [];
  const options = { force: true, log: (line: string) => lines.push(line), patienceSeconds: 1 };
  await wipePerimeter(server.kubectl, "demo", perimeter, options);
  expect(lines).toContainEqual(expect.stringMatching(/^forcing .*namespace demo/));
  expect(await everything()).toBe(before);
  expect(await tracesOf(server.kubectl, "demo", perimeter)).toEqual([]);

  lines.length = 0;
  await wipePerimeter(server.kubectl, "demo", perimeter, options);
  expect(lines).toEqual([]);
}, 120_000);

given(
  hasSharedCrds,
  "the shared CRDs",
  test,
)("a user's bucket claim is listed, and is forced only once its operator is dead", async () => {
  const buckets: Perimeter = { storageClasses: ["buckets"] };
  const operator = { resource: "deployment.apps", namespace: "rook-ceph", name: "rook-ceph-operator" };
  const { spec } = workload(operator.name) as any;
  await server.loadCrds("rook");
  await server.apply(
    object("v1", "Namespace", "rook-ceph"),
    object("apps/v1", "Deployment", `rook-ceph/${operator.name}`, {}, { spec }),
    object("storage.k8s.io/v1", "StorageClass", "buckets", own, { provisioner: "example.org/buckets" }),
    object("objectbucket.io/v1alpha1", "ObjectBucketClaim", "theirs/photos", stuck, {
      spec: { storageClassName: "buckets" },
    }),
  );
  await server.markRolledOut(operator);
  expect(await usersClaims(server.kubectl, "demo", buckets, [])).toEqual(["objectbucketclaim theirs/photos"]);

  const wipe = () => wipePerimeter(server.kubectl, "demo", buckets, { force: true, log: () => {}, patienceSeconds: 1 });
  await expect(wipe()).rejects.toThrow("Still there: objectbucketclaim theirs/photos (held by example.org/never)");
  await server.writeStatus(operator, { availableReplicas: 0, readyReplicas: 0 });
  await wipe();
  expect(await tracesOf(server.kubectl, "demo", buckets)).toEqual([]);
});

given(
  hasSharedCrds,
  "the shared CRDs",
  test,
)("Ceph's filesystem is not preserved by the rollback of `sc`", async () => {
  const metadata = { labels: { [PHASE_LABEL]: "sc" }, ...stuck };
  const [filesystem] = ownObjects(builtInPhase("sc").plan(wholePlatform("ceph"))).filter(
    ({ kind }) => kind === "CephFilesystem",
  );
  await server.apply({ ...filesystem, metadata: { ...filesystem!.metadata, ...metadata } });
  const labelled = [{ resource: "cephfilesystem.ceph.rook.io" }];
  const wipe = wipePerimeter(server.kubectl, "sc", { labelled }, { force: false, log: () => {}, patienceSeconds: 1 });
  await expect(wipe).rejects.toThrow("Still there");
  const [seenByRook] = await server.kubectl.list<any>("cephfilesystem");
  expect([filesystem!.spec, seenByRook.spec]).toMatchObject([
    { preserveFilesystemOnDelete: true },
    { preserveFilesystemOnDelete: false },
  ]);
});

test("an API that is down is never taken for a clean cluster", async () => {
  await server.powerOff();
  const options = { force: true, log: () => {} };
  await expect(wipePerimeter(server.kubectl, "demo", perimeter, options)).rejects.toThrow(Unreachable);
  await expect(tracesOf(server.kubectl, "demo", perimeter)).rejects.toThrow(Unreachable);
});
