import { diskQuestion } from "../../model/verdicts/audit/host-facts";
import { cephNodesOf } from "../../components/phases/ceph/devices";
import { cleanupArguments } from "../../model/topology/ceph-disks";
import { plansOf } from "../../components/catalogue";
import { ownObjects } from "../../model/phase/plan-contents";
import { topologyOf } from "../support/topology";

const GLOB = "/dev/vd[b-c]";
const PATTERN = "^/dev/vd[b-c]$";
const metadata = { name: "vdd", role: "metadata" };

/** What the mount, the wipe and the audit each take of the node `a`. */
function answers(ceph: object, a: object, others: object = {}) {
  const nodes = ["a", "b", "c", "d"].map((name) => ({
    name,
    roles: [name === "b" ? "control" : "worker", "storage"],
    ...(name === "a" ? a : others),
  }));
  const topology = topologyOf({ target_kind: "prod", storage: { backend: "ceph" }, ceph, nodes });
  const node = topology.nodes[0]!;
  return [
    cephNodesOf(topology).find(({ name }) => name === "a"),
    cleanupArguments(topology, node),
    diskQuestion(topology, node),
  ];
}

test("another node's metadata disk is not this node's", () => {
  expect(answers({ data_device_glob: GLOB }, {}, { disks: ["vdb", metadata] })).toEqual([
    { name: "a", devicePathFilter: PATTERN },
    ["--matching", GLOB],
    { disks: [], diskGlob: GLOB },
  ]);
});

test("a node with only a metadata disk has the glob's disks too", () => {
  expect(answers({ data_device_glob: GLOB }, { disks: [metadata] })).toEqual([
    { name: "a", devicePathFilter: PATTERN, config: { metadataDevice: "vdd" } },
    ["--matching", GLOB, "/dev/vdd"],
    { disks: ["/dev/vdd"], diskGlob: GLOB, metadataDisk: "/dev/vdd" },
  ]);
});

test("declared data disks go with nvme_block_device", () => {
  expect(answers({ nvme_block_device: "/dev/nvme1n1" }, { disks: ["vdb"] })).toEqual([
    { name: "a", devices: [{ name: "vdb" }], config: { metadataDevice: "nvme1n1" } },
    ["/dev/vdb", "/dev/nvme1n1"],
    { disks: ["/dev/vdb", "/dev/nvme1n1"], metadataDisk: "/dev/nvme1n1" },
  ]);
});

test.each([
  ["no data disk and no glob", {}],
  ["disks, but no storage role", { roles: ["worker"], disks: ["vdb"] }],
])("Ceph has nothing of a node with %s", (_, node) => {
  expect(answers({ nvme_block_device: "/dev/nvme1n1" }, node, { disks: ["vdb"] })).toEqual([
    undefined,
    [],
    { disks: [] },
  ]);
});

test("Rook lets the next node go after a scrub error, and not while a copy is missing", () => {
  const nodes = ["control", "worker", "worker"].map((role, at) => ({
    name: `n${at}`,
    roles: [role, "storage"],
    disks: ["vdb"],
  }));
  const plan = plansOf(topologyOf({ target_kind: "prod", storage: { backend: "ceph" }, nodes })).get("ceph")!;
  const { spec } = ownObjects(plan).find(({ kind }) => kind === "CephCluster") as any;
  const clean = ["active+clean", "active+clean+inconsistent", "active+clean+scrubbing+deep+inconsistent+repair"];
  const unclean = ["active+undersized", "active+recovering+degraded", "stale+active+clean", "peering"];
  expect([...clean, ...unclean].filter((state) => state.match(spec.disruptionManagement.pgHealthyRegex))).toEqual(
    clean,
  );
});
