// The plan tells all: for seeded edits of a mounted topology, the forecast is held against a replay of `up`'s moves.
import fc from "fast-check";
import { describeImpact, failOnUnreachableNodes, fatesOf, withNewcomers } from "../../model/cluster/impact";
import { clusterSettings } from "../../model/cluster/kubeadm-settings";
import type { Move } from "../../model/cluster/moves";
import { planMove, planOpening, refuseUnsafeGoal } from "../../model/cluster/plan";
import { messageOf } from "../../model/common/errors";
import { BLANK, topologyWith, VIP, viewOf } from "../support/cluster-view";

const seed = Number(process.env.IMPACT_SEED ?? 17);
const SHAPES = [["cp1"], ["cp1", "node1"], ["cp1", "node1", "node2"], ["cp1", "cp2", "cp3", "node1"]];

const edits = fc.record({
  running: fc.constantFrom(...SHAPES),
  kind: fc.constantFrom("disposable", "disposable", "kept", "prod", "adopted"),
  impacts: fc.array(fc.constantFrom("keep", "keep", "keep", "keep", "keep", "retire", "unlist", "swap"), {
    minLength: 4,
    maxLength: 4,
  }),
  added: fc.subarray(["cp4", "node4"]),
  version: fc.constantFrom("1.34.3", "1.34.3", "1.34.9", "1.34.9", "1.34.1"),
  podCidr: fc.constantFrom(...Array(7).fill("10.244.0.0/16"), "10.200.0.0/16"),
  vip: fc.constantFrom(...Array(7).fill(VIP), "192.0.2.101"),
  newSources: fc.boolean(),
  unreachable: fc.constantFrom(undefined, undefined, undefined, "node1"),
});

/** Too rare to count on. */
const SILENT_UPGRADE: any = {
  running: ["cp1", "node1"],
  kind: "prod",
  impacts: [],
  added: [],
  version: "1.34.9",
  podCidr: "10.244.0.0/16",
  vip: VIP,
  unreachable: "node1",
};

/** What `bootstrap` reads once the newcomers are claimed. Undefined for a file that is not valid. */
function viewAfter({ running, kind, impacts, added, version, podCidr, vip, newSources, unreachable }): any {
  const isProd = ["prod", "adopted"].includes(kind);
  const nodes = [...running, ...added].flatMap((name, at) => {
    const impact = running.includes(name) ? impacts[at] : "keep";
    const control = name.startsWith("cp") !== (impact === "swap");
    return impact === "unlist" ? [] : { name, roles: [control ? "control" : "worker"], retire: impact === "retire" };
  });
  const balanced = running.includes("cp2") || nodes.filter(({ roles }) => roles[0] === "control").length > 1;
  const network = {
    pod_cidr: podCidr,
    ...(balanced && { control_plane_lb: { mode: "keepalived", ...(isProd && { vip }) } }),
  };
  const file = {
    nodes,
    network,
    kubernetes: { version },
    disposable: kind === "disposable",
    target_kind: isProd ? "prod" : "bench",
  };
  let topology;
  try {
    topology = topologyWith([], file);
  } catch {
    return undefined;
  }
  const down = isProd && running.includes(unreachable) ? { [unreachable]: null } : {};
  const view = viewOf({
    running,
    wanted: [...running, ...added],
    nodes: down,
    record: { adopted: kind === "adopted" },
  });
  const settings = clusterSettings(topology, view.record, balanced ? vip : undefined);
  return { ...view, topology, settings, sourcesHash: newSources ? "new" : "current" };
}

/** What a preview reads: the newcomers are not bound yet. */
function beforeClaim(view, added: string[]) {
  const hosts = Object.fromEntries(Object.entries(view.record.hosts).filter(([name]) => !added.includes(name)));
  const record = { ...view.record, hosts };
  const settings = clusterSettings(view.topology, record, view.settings.keepalived?.vip);
  return withNewcomers({
    ...view,
    record,
    settings,
    nodes: new Map([...view.nodes].filter(([name]) => name in hosts)),
  });
}

/** Does to a view what each move does to a cluster, and notes what each node goes through. */
function replay(start) {
  const view = { ...start, nodes: new Map(start.nodes), record: structuredClone(start.record) };
  const seen = new Set<string>();
  const note = (node: string, impact: string, happens: unknown = true) => happens && seen.add(`${node} ${impact}`);
  const live = (node: string) => view.liveNodes.find(({ name }) => name === node);
  const change = (node: string, more: object) => view.nodes.set(node, { ...(view.nodes.get(node) as object), ...more });
  const configured = (control) => ({
    apiAddress: view.settings.apiAddress,
    balancer: (control && view.settings.keepalived?.summary) || "",
  });
  const join = (name: string, control: boolean) => {
    note(name, "joined");
    const { origin, running } = viewOf({ running: ["cp1"] }).nodes.get("cp1")!;
    change(name, {
      member: true,
      control,
      origin,
      running,
      snapshots: 1,
      snapshotTime: view.settings.snapshotTimes[name],
      supply: view.sourcesHash,
      ...configured(control),
    });
    const place = { address: view.record.hosts[name].address, podSubnet: `10.244.${name}.0/24` };
    view.liveNodes = [...view.liveNodes, { name, control, ready: true, kubeletVersion: view.version, ...place }];
  };
  const upgrade = (node: string) => {
    note(node, "upgraded");
    note(node, "drained", view.topology.nodes.length > 1);
    view.version = view.topology.kubernetesVersion;
    view.liveNodes = view.liveNodes.map((it) => (it.name === node ? { ...it, kubeletVersion: view.version } : it));
  };
  const moves: Record<string, (move: any) => unknown> = {
    leave({ node, rejoin }) {
      const state: any = view.nodes.get(node);
      if (!state && live(node)?.ready) throw new Error(`${node} is Ready but does not answer over SSH`);
      note(node, "drained", live(node)?.ready);
      note(node, "unseated", state?.control);
      note(node, view.record.adopted ? "stopped" : "reset", state);
      note(node, "removed", live(node));
      view.liveNodes = view.liveNodes.filter(({ name }) => name !== node);
      if (rejoin) return view.nodes.set(node, BLANK);
      note(node, "deleted", view.topology.kind === "bench");
      view.nodes.delete(node);
      delete view.record.hosts[node];
      view.settings = clusterSettings(view.topology, view.record, view.settings.keepalived?.vip);
    },
    supply: ({ node }) => (note(node, "supplied"), change(node, { supply: view.sourcesHash })),
    configure: ({ nodes }) =>
      nodes.forEach(
        (node) => (note(node, "configured"), change(node, configured((view.nodes.get(node) as any).control))),
      ),
    snapshots: ({ nodes }) =>
      nodes.forEach(
        (node) => (note(node, "rescheduled"), change(node, { snapshotTime: view.settings.snapshotTimes[node] })),
      ),
    "join-workers": ({ nodes }) => nodes.forEach((node) => join(node, false)),
    "join-control": ({ node }) => join(node, true),
    upgrade: ({ node }) => upgrade(node),
    "upgrade-workers": ({ nodes }) => nodes.forEach(upgrade),
    bridge({ tables }) {
      for (const [node, table] of Object.entries<string>(tables)) {
        const rows = table
          .trim()
          .split("\n")
          .map((row) => row.split(" "));
        const portAddresses = rows.find(([, via]) => via === "local")![2];
        const isNew = seen.has(`${node} joined`);
        note(node, "confined", !isNew && portAddresses !== (view.nodes.get(node) as any).portAddresses);
        change(node, {
          portAddresses,
          podSubnet: live(node).podSubnet,
          routes: Object.fromEntries(rows.filter(([, via]) => via !== "local")),
        });
      }
    },
  };
  planOpening(view);
  refuseUnsafeGoal(view);
  for (let move: Move | undefined = planMove(view); move; move = planMove(view, move)) moves[move.kind]!(move);
  // What a node gets just before it is reset is lost on it.
  const isReset = (line: string) =>
    seen.has(line.replace(/ (supplied|configured|confined)$/, " reset")) && /supplied|configured|confined/.test(line);
  return [...seen].filter((line) => !isReset(line)).sort();
}

function forecast(view) {
  planOpening(view);
  refuseUnsafeGoal(view);
  const impacts = fatesOf(view);
  failOnUnreachableNodes(view, impacts);
  return [...new Set([...impacts].flatMap(([node, own]) => own.map((impact) => `${node} ${impact}`)))].sort();
}

function outcomeOf(work: () => string[]) {
  try {
    return work();
  } catch (error) {
    return messageOf(error);
  }
}

test(`a preview refuses what up refuses, and names all that up does to each node (seed ${seed})`, () => {
  const met = new Set<string>();
  const holds = (edit) => {
    const view = viewAfter(edit);
    fc.pre(view !== undefined);
    const [told, done] = [outcomeOf(() => forecast(beforeClaim(view, edit.added))), outcomeOf(() => replay(view))];
    for (const line of [done].flat()) met.add(line);
    // With two obstacles, up stops at the one that it meets first.
    if (typeof done === "string" && done.includes("does not answer")) expect(told).toMatch(/does not answer over SSH/);
    else expect(told).toEqual(done);
  };
  fc.assert(fc.property(edits, holds), { seed, numRuns: 500, examples: [[SILENT_UPGRADE]] });
  const kinds = ["drained", "unseated", "reset", "stopped", "deleted", "supplied", "configured", "joined", "upgraded"];
  const refusals = [
    "pod_cidr can't",
    "resets the node",
    "vip can't",
    "no downgrade",
    "no longer lists",
    "needs every node",
  ];
  expect([...kinds, ...refusals].filter((words) => ![...met].some((line) => line.includes(words)))).toEqual([]);
});

test("a promoted worker's line says that it is drained and reset, and what becomes of its volume", () => {
  const edit = { running: ["cp1", "node1"], kind: "disposable", impacts: ["keep", "swap"], added: [], vip: VIP };
  const view = viewAfter({ ...edit, version: "1.34.3", podCidr: "10.244.0.0/16" } as any);
  const nodeSelectorTerms = [
    { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "In", values: ["node1"] }] },
  ];
  const spec = { claimRef: { namespace: "app", name: "data" }, nodeAffinity: { required: { nodeSelectorTerms } } };
  const volume: any = { metadata: { name: "pvc-1" }, spec, status: { phase: "Bound" } };
  expect(describeImpact(view, fatesOf(view), [volume]).slice(1)).toEqual([
    "node node1 is drained, is reset, is deleted from the cluster, joins the cluster",
    "volume pvc-1, of the claim app/data, is kept, and its pods wait until node1 is back",
  ]);
});
