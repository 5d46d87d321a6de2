import fs from "node:fs";
import path from "node:path";
import { CILIUM_LABEL, ciliumSettings } from "../../model/cluster/cilium";
import { controlMembers, nodesWhere } from "../../model/cluster/hosts";
import type { ClusterView, HostsView } from "../../model/cluster/state";
import { changedFields, type DiffAction, type DiffEntry, type FieldChange } from "../../model/engine/diff";
import { keyOf, refOf, type KubeObject } from "../../model/phase/kube-object";
import { handOverFields } from "../kube/take-over";
import { SYSTEM } from "../../model/cluster/system-objects";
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
/** The one that cni.sh applies them as, and the kinds that it prunes. */
const CILIUM_MANAGER = "nestor";
const CILIUM_KINDS = [
  ...["daemonset.apps", "deployment.apps", "service", "configmap", "secret", "serviceaccount"],
  ...["role", "rolebinding", "clusterrole", "clusterrolebinding"].map((kind) => `${kind}.rbac.authorization.k8s.io`),
];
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

/** These end up exactly as declared. Fields that Helm still owned would outlive every later version of the chart. */
const isWrittenWhole = ({ kind }: KubeObject): boolean => ["DaemonSet", "Deployment", "ConfigMap"].includes(kind);

function entryOf(
  action: DiffAction,
  { kind, metadata: { namespace, name } }: KubeObject,
  fields: FieldChange[] = [],
): DiffEntry {
  return { action, kind, namespace, name, fields, restarts: fields.some((it) => it.path.startsWith("spec.template")) };
}

/** What installing Cilium again does to its objects, as the API server works it out. Hubble's keys are drawn anew. */
export async function ciliumDiff(session: Session, view: ClusterView): Promise<DiffEntry[]> {
  const { kubectl } = session;
  const { objects } = await wantedCilium(session, view);
  const content = (object: KubeObject): object => ({ ...object, metadata: undefined, status: undefined });
  const entries = objects.map(async (object): Promise<DiffEntry[]> => {
    const live = await kubectl.get<KubeObject>(refOf(object));
    if (!live || object.kind === "Secret") return [entryOf(live ? "update" : "create", object)];
    // Under another name, the dry run keeps none of the fields that are about to be handed over and dropped.
    const name = object.metadata.name + (view.ciliumHash === "" && isWrittenWhole(object) ? "-dry-run" : "");
    const sent = { ...object, metadata: { ...object.metadata, name } };
    const applied = await kubectl.apply(sent, { fieldManager: CILIUM_MANAGER, dryRun: true });
    const fields = changedFields(content(live), content(applied));
    return fields.length > 0 ? [entryOf("update", object, fields)] : [];
  });
  const [ours, records] = await Promise.all([
    kubectl.list<KubeObject>(CILIUM_KINDS, { namespace: SYSTEM, selector: CILIUM_LABEL }),
    kubectl.list<KubeObject>("secret", { namespace: SYSTEM, selector: "owner=helm,name=cilium" }),
  ]);
  const isWanted = (live: KubeObject): boolean => objects.some((one) => keyOf(refOf(one)) === keyOf(refOf(live)));
  const deleted = [...ours.filter((live) => !isWanted(live)), ...records];
  return [...(await Promise.all(entries)).flat(), ...deleted.map((live) => entryOf("delete", live))];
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
  if (view.ciliumHash === "") await handOverFields(kubectl, objects, CILIUM_MANAGER, isWrittenWhole);
  // They hold Hubble's keys.
  await change(writeFileCommand(CILIUM_OBJECTS, "0600"), manifest);
  log(await change([CNI_SCRIPT, "cilium", CILIUM_OBJECTS, hash, settings.encrypted ? "Wireguard" : "Disabled"]));
}
