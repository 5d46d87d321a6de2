import fs from "node:fs";
import path from "node:path";
import { CILIUM_LABEL, ciliumSettings } from "../../model/cluster/cilium";
import { controlMembers, nodesWhere } from "../../model/cluster/hosts";
import type { ClusterView, HostsView } from "../../model/cluster/state";
import { changedFields, type DiffEntry } from "../../model/engine/diff";
import { refOf, type KubeObject } from "../../model/phase/kube-object";
import { handOverFields } from "../kube/take-over";
import { NestorError } from "../../model/common/errors";
import { shellCommand, writeFileCommand } from "../../model/common/shell";
import { imagesIn } from "../../model/phase/plan-contents";
import { bundledPath, ciliumSource } from "../../model/upstream/sources";
import { runPlaybook } from "../ansible/run";
import { driverOf } from "../machines/driver";
import { describeFailure } from "../system/process";
import { packageRoot } from "../system/project";
import { allFinished } from "../toolchain/cache";
import { filesOf, storeFile } from "../upstream/sources/cache";
import { ciliumChart, ciliumObjects } from "../upstream/sources/cilium";
import { recordSources } from "../upstream/sources/trust";
import { changeNode } from "../hosts/change";
import { attemptOnNode } from "../hosts/ssh";
import { packageSourcesOf } from "../ansible/package-sources";
import type { Session, Work } from "./session";

const CNI_SCRIPT = "/usr/local/sbin/nestor-cni";
const CILIUM_OBJECTS = "/etc/nestor/cni/cilium.json";
/** The one that cni.sh applies them as. */
const CILIUM_MANAGER = "nestor";
const ROUTE = `${shellCommand(writeFileCommand("/etc/nestor/cni/routes"))} &&
systemctl restart nestor-bridge && systemctl restart nestor-routes ||
{ journalctl -u nestor-bridge -n 15 -o cat -q >&2; exit 1; }`;

/** Gives each node its table of routes. Its init or join has installed the bridge, unless the MTU has changed since. */
export async function routeBridge(
  { stack, log, progress }: Work,
  view: HostsView,
  tables: Readonly<Record<string, string>>,
): Promise<void> {
  progress("routing the pod network");
  const mtu = view.settings.tuning.mtu ?? 0;
  const limit = nodesWhere(view, Object.keys(tables), ({ installedBridgeMtu }) => installedBridgeMtu !== mtu);
  if (limit.length > 0) await runPlaybook(stack, "network", { limit, log });
  const change = { name: "route-pods", command: ["sh", "-c", ROUTE] };
  await allFinished(Object.entries(tables).map(([node, input]) => changeNode(stack, node, change, { input })));
}

const DOWNLOAD = 'curl --fail --silent --show-error --max-time 60 "$@" | base64 -w0';

/** This machine may have no way to the mirror but through a node. */
async function cacheFromMirror({ stack }: Work, view: HostsView, node: string, mirror: string): Promise<void> {
  const source = ciliumSource(view.topology.ciliumVersion);
  const [file = ""] = Object.keys(source.files);
  const url = `${mirror}/${bundledPath(source, file)}`;
  const { sources } = (await packageSourcesOf(stack, view.settings)).apt;
  const proxy = sources.find(({ name }) => name === "debian")?.proxy ?? "";
  const command = ["bash", "-o", "pipefail", "-c", DOWNLOAD, "bash", "--proxy", proxy, "--url", url];
  const outcome = await attemptOnNode(stack, node, command);
  if (outcome.exitCode === 0) return storeFile(source, file, Buffer.from(outcome.stdout, "base64"), url);
  if (!/\b404\b/.test(outcome.stderr))
    throw new NestorError(`Cannot get ${url} from ${node}: ${describeFailure(outcome)}`);
}

async function wantedCilium(work: Work, view: HostsView): Promise<{ objects: KubeObject[]; hasChart: boolean }> {
  const { topology } = view;
  let chart = await ciliumChart(topology);
  if (!chart && !(await driverOf(work.stack)).mirror && topology.site.mirror) {
    await cacheFromMirror(work, view, controlMembers(view)[0] ?? "", topology.site.mirror);
    chart = await filesOf(ciliumSource(topology.ciliumVersion), { fetch: false });
  }
  if (!chart && topology.chartValues.cilium) {
    throw new NestorError("charts.cilium needs Cilium's chart, which the mirror lacks. Make the bundle again, online.");
  }
  const objects = await ciliumObjects(topology, ciliumSettings(topology, view.settings, view.nodes), chart);
  return { objects, hasChart: chart !== undefined };
}

/** What installing Cilium again does to its objects, as the API server works it out. Hubble's keys are drawn anew. */
export async function ciliumDiff(session: Session, view: HostsView): Promise<DiffEntry[]> {
  const { kubectl } = session;
  const content = (object: KubeObject): object => ({ ...object, metadata: undefined, status: undefined });
  const entries = (await wantedCilium(session, view)).objects.map(async (object): Promise<DiffEntry[]> => {
    const { kind, metadata } = object;
    const named = { kind, namespace: metadata.namespace, name: metadata.name, restarts: false, fields: [] };
    const live = await kubectl.get<KubeObject>(refOf(object));
    if (!live || kind === "Secret") return [{ ...named, action: live ? "update" : "create" }];
    const applied = await kubectl.apply(object, { fieldManager: CILIUM_MANAGER, dryRun: true });
    const fields = changedFields(content(live), content(applied));
    const restarts = fields.some(({ path: field }) => field.startsWith("spec.template"));
    return fields.length > 0 ? [{ ...named, action: "update", fields, restarts }] : [];
  });
  return (await Promise.all(entries)).flat();
}

export async function installCilium(session: Session, view: ClusterView, hash: string): Promise<void> {
  const { stack, log, progress, kubectl } = session;
  const [node = ""] = controlMembers(view);
  const { mirror } = await driverOf(stack);
  const { objects, hasChart } = await wantedCilium(session, view);
  await recordSources(stack);
  progress(hasChart ? "installing Cilium" : "installing Cilium with no Hubble, since the mirror lacks its chart");
  const settings = ciliumSettings(view.topology, view.settings, view.nodes);
  const items = objects.map(({ metadata, ...object }) => ({
    ...object,
    metadata: { ...metadata, labels: { ...metadata.labels, [CILIUM_LABEL]: hash } },
  }));
  await mirror?.fill(stack, { versions: [], images: imagesIn(items) }, progress);
  const manifest = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const change = (command: string[], input?: string): Promise<string> =>
    changeNode(stack, node, { name: "install-cilium", command }, { input });
  await change(
    writeFileCommand(CNI_SCRIPT, "0755"),
    fs.readFileSync(path.join(packageRoot, "artifacts", "cni.sh"), "utf8"),
  );
  // Fields that Helm still owned would outlive every later version of the chart.
  if (view.ciliumHash === "") await handOverFields(kubectl, objects, CILIUM_MANAGER);
  // They hold Hubble's keys.
  await change(writeFileCommand(CILIUM_OBJECTS, "0600"), manifest);
  log(await change([CNI_SCRIPT, "cilium", CILIUM_OBJECTS, hash, settings.encrypted ? "Wireguard" : "Disabled"]));
}
