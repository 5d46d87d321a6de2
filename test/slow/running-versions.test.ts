// The versions that run where state has no record of their phase, on a real API server.
import "../../components/catalogue";
import { keepingVersions } from "../../components/base/upgrades";
import { ownObjects } from "../../model/phase/plan-contents";
import { phaseNamed } from "../../model/phase/registry";
import { referenceOf } from "../../model/upstream/images";
import { startApiServer, type ApiServer } from "../support/api-server";
import { soon } from "../support/day-two";
import { object } from "../support/original";
import { createProject } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(180_000);

const project = createProject({ topologies: { lab: topologyText({ storage: { backend: "ceph" } }) } });
let server: ApiServer;

/** Why `ceph` is kept, and the generation of keys that it declares. */
async function judged(labels: object, image: string, keyGeneration: number) {
  const daemon = { keyRotationPolicy: "KeyGeneration", keyGeneration };
  const metadata = { namespace: "rook-ceph", name: "rook-ceph", labels };
  const spec = { cephVersion: { image }, security: { cephx: { daemon } } };
  await soon(() => server.apply({ apiVersion: "ceph.rook.io/v1", kind: "CephCluster", metadata, spec }));
  const stack = project.stack("lab");
  const phase = { name: "ceph", needs: [], missingSources: [], plan: phaseNamed("ceph")!.plan(stack.topology) };
  const { phases, kept } = await keepingVersions(stack, [], [phase], async () => true);
  const declared: any = ownObjects(phases[0]!.plan).find(({ kind }) => kind === "CephCluster");
  return [kept.get("ceph")?.reason, declared.spec.security.cephx.daemon.keyGeneration];
}

beforeAll(async () => {
  server = await startApiServer();
  await server.bind(project.stack("lab"));
  const openAPIV3Schema = { type: "object", "x-kubernetes-preserve-unknown-fields": true };
  const versions = [{ name: "v1", served: true, storage: true, schema: { openAPIV3Schema } }];
  const spec = {
    group: "ceph.rook.io",
    names: { kind: "CephCluster", plural: "cephclusters" },
    scope: "Namespaced",
    versions,
  };
  const crd = object("CustomResourceDefinition", "cephclusters.ceph.rook.io", { spec });
  await server.apply({ ...crd, apiVersion: "apiextensions.k8s.io/v1" }, object("Namespace", "rook-ceph"));
});

afterAll(async () => {
  await server?.stop();
  project.remove();
});

test("a phase that state has lost keeps its versions, unless its objects are not nestor's", async () => {
  expect(await judged({ "nestor/phase": "ceph" }, "ceph:v20.2.1", 2)).toEqual([
    expect.stringContaining("Ceph 20.2.1"),
    2,
  ]);
  expect(await judged({}, "ceph:v20.2.1", 2)).toEqual([undefined, 2]);
});

test("Ceph's keys stay at the generation to which they were rotated by hand", async () => {
  expect(await judged({ "nestor/phase": "ceph" }, referenceOf("ceph"), 3)).toEqual([undefined, 3]);
});
