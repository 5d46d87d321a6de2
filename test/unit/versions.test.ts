import { allPhases } from "../../model/phase/registry";
import { refuseUnfitVersion, refuseUnsafeChange } from "../../model/cluster/refusals";
import { nextMove } from "../../model/cluster/moves";
import { sequenceOf } from "../../model/phase/sequence";
import { describeEndOfLife, pastEndOfLife, SUPPORT } from "../../model/topology/support";
import { keepingVersion } from "../../model/topology/versions";
import { restoreObstacles } from "../../model/backup/restorable";
import { updateRecord } from "../../adapters/stack/identity-record";
import { writeTakeOver } from "../../adapters/stack/take-over";
import { refuseUnfitNewPhases } from "../../components/base/preflight";
import { NO_TAKE_OVER } from "../../model/cluster/take-over";
import { viewOf } from "../support/cluster-view";
import { createProject } from "../support/project";
import { topologyOf, topologyText } from "../support/topology";
import "../../components/catalogue";

const at = (version: string | undefined, layers: string[] = [], more = {}) =>
  topologyOf({ kubernetes: { version }, layers, ...more });
const running = (kubernetesVersion?: string): any => ({ fingerprint: "f", kubernetesVersion, hosts: {} });

test("the table is of the releases that are pinned", () => {
  for (const { minor, phase } of SUPPORT) {
    const { sources = [] } = allPhases().find(({ name }) => name === phase)!;
    expect(sources.map(({ version }) => /\d+\.\d+/.exec(version)![0])).toContain(minor);
  }
});

test.each([
  [undefined, "1.32.3", "1.32.3"],
  ["1.34", "1.34.12", "1.34.12"],
  ["1.34", "1.33.4", "1.34.9"],
  ["v1.34.9", "1.34.2", "1.34.9"],
])("a file that names %s, on a cluster of %s, stands for %s", (named, live, wanted) => {
  expect(keepingVersion(at(named), live).kubernetesVersion).toBe(wanted);
});

test("a mounted stack opens with the version of its record", async () => {
  const project = createProject({ topologies: { lab: topologyText() } });
  await updateRecord(project.stack("lab"), (record) => ({ ...record, kubernetesVersion: "1.32.3" }));
  expect(project.stack("lab").topology.kubernetesVersion).toBe("1.32.3");
  project.remove();
});

test("a new stack gets the newest minor that all parts support, and one that 0.2.0 mounted keeps that release's", async () => {
  const project = createProject({ topologies: { lab: topologyText() } });
  expect(project.stack("lab").topology.kubernetesVersion).toBe("1.35.4");
  await updateRecord(project.stack("lab"), (record) => ({ ...record, fingerprint: "f" }));
  expect(project.stack("lab").topology.kubernetesVersion).toBe("1.34.9");
  project.remove();
});

test.each([
  [undefined, []],
  ["1.34", []],
  ["1.35", ["kubernetes.version is 1.35.4, and the backup needs 1.34.2"]],
])("a file that names %s takes a backup of 1.34.2 but for %j", (named, obstacles) => {
  const topology = at(named);
  expect(restoreObstacles(topology, { version: "1.34.2" } as any, { stack: topology.stack } as any)).toEqual(obstacles);
});

test.each([
  [{ scheduler: { args: { "min-compatibility-version": "1.34" } } }, "1.34", "1.35", /came with Kubernetes 1.35/],
  [{ api_server: { args: { "tls-curve-preferences": "29,23" } } }, "1.35", "1.36", /came with Kubernetes 1.36/],
  [{ controller_manager: { args: { "concurrent-disruption-syncs": 2 } } }, "1.36", "1.37", /came with Kubernetes 1.37/],
  [{ kubelet: { tlsCurvePreferences: [29] } }, "1.35", "1.36", /came with Kubernetes 1.36/],
  [
    { kubelet: { crashLoopBackOff: { maxContainerRestartPeriod: "9s" } } },
    "1.34",
    "1.35",
    /KubeletCrashLoopBackOffMax/,
  ],
  [{ kubelet: { cpuCFSQuotaPeriod: "50ms" } }, "1.35", "1.36", /CustomCPUCFSQuotaPeriod/],
  [{ kubelet: { memoryReservationPolicy: "TieredReservation" } }, "1.36", "1.37", /MemoryQoS/],
])("%j is refused at %s, and taken at %s", (settings, before, since, cause) => {
  expect(() => topologyOf({ kubernetes: { ...settings, version: before } })).toThrow(cause);
  expect(() => topologyOf({ kubernetes: { ...settings, version: since } })).not.toThrow();
});

test.each([undefined, "1.34"])(
  "with the version %s, kubelets of other patches are neither upgraded nor refused",
  (version) => {
    const live = { cp1: { kubeletVersion: "1.34.1" }, node1: { kubeletVersion: "1.34.12" } };
    const view = viewOf({ running: ["cp1", "node1"], file: { kubernetes: { version } }, live });
    expect(nextMove(view)).toBeUndefined();
    expect(() =>
      refuseUnsafeChange(view.topology, view.record, { nodes: view.liveNodes, controlPlane: "v1.34.3" }),
    ).not.toThrow();
  },
);

test("a pair that is not supported is refused for a new cluster and for an upgrade, and not where it runs", () => {
  const tooNew = at("1.36.3", ["gitops"]);
  expect(() => refuseUnfitVersion(tooNew, undefined)).toThrow("Argo CD 3.4 supports Kubernetes 1.32 to 1.35");
  expect(() => refuseUnfitVersion(tooNew, running("1.35.4"))).toThrow("Argo CD");
  expect(() => refuseUnfitVersion(tooNew, running(), "1.35.4")).toThrow("Argo CD");
  expect(() => refuseUnfitVersion(tooNew, running("1.36.1"))).not.toThrow();
  expect(() => refuseUnfitVersion(at("1.31", ["gitops"]), undefined)).toThrow("Argo CD");
  expect(() => refuseUnfitVersion(at("1.31", ["gitops"]), running("1.30.14"))).not.toThrow();
});

test("a part is not added to a cluster that has outgrown it, and stays where it is mounted or taken over", () => {
  const project = createProject({ topologies: { lab: topologyText({ kubernetes: { version: "1.36.3" } }) } });
  const [stack, gitops] = [project.stack("lab"), [{ name: "gitops" }] as any];
  expect(() => refuseUnfitNewPhases(stack, [], gitops)).toThrow(/runs Kubernetes 1.36, and Argo CD 3.4 supports/);
  expect(() => refuseUnfitNewPhases(stack, gitops, gitops)).not.toThrow();
  writeTakeOver(stack, { ...NO_TAKE_OVER, phases: ["gitops"] });
  expect(() => refuseUnfitNewPhases(stack, [], gitops)).not.toThrow();
  project.remove();
});

test("what is past its end of life is named from that day on, with what to go to", () => {
  const said = (topology: any, day: string, containerd = ["containerd://2.3.2"]) =>
    pastEndOfLife(topology, sequenceOf(topology), { pinned: "2.3", running: containerd }, new Date(day)).map(
      describeEndOfLife,
    );
  expect(said(at("1.34"), "2026-10-26")).toEqual([]);
  expect(said(at("1.34", ["dashboard"]), "2026-12-01", ["containerd://2.2.5", "containerd://2.2.7"])).toEqual([
    "Kubernetes 1.34 has not been maintained since 2026-10-27. Go to 1.35, in kubernetes.version.",
    expect.stringMatching(/^containerd 2.2 .* Go to 2.3/),
    expect.stringContaining("retire: [dashboard]"),
  ]);
  expect(said(at("1.35.4", ["gitops"]), "2027-03-01")).toEqual([expect.stringContaining("a later release of nestor")]);
});
