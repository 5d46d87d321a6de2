import fs from "node:fs";
import path from "node:path";
import { ciliumSettings } from "../../model/cluster/cilium";
import { controlMembers, nodesWhere } from "../../model/cluster/hosts";
import type { HostsView } from "../../model/cluster/state";
import { NestorError } from "../../model/common/errors";
import { shellCommand, writeFileCommand } from "../../model/common/shell";
import { imagesIn } from "../../model/phase/plan-contents";
import { bundledPath } from "../../model/upstream/sources";
import { runPlaybook } from "../ansible/run";
import { driverOf } from "../machines/driver";
import { describeFailure } from "../system/process";
import { packageRoot } from "../system/project";
import { allFinished } from "../toolchain/cache";
import { filesOf, storeFile } from "../upstream/sources/cache";
import { CILIUM_CHART, ciliumChart, ciliumObjects } from "../upstream/sources/cilium";
import { recordSources } from "../upstream/sources/trust";
import { changeNode } from "../hosts/change";
import { attemptOnNode } from "../hosts/ssh";
import { packageSourcesOf } from "../ansible/package-sources";
import type { Work } from "./session";

const CNI_SCRIPT = "/usr/local/sbin/nestor-cni";
const CILIUM_OBJECTS = "/etc/nestor/cni/cilium.json";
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
  const [file = ""] = Object.keys(CILIUM_CHART.files);
  const url = `${mirror}/${bundledPath(CILIUM_CHART, file)}`;
  const { sources } = (await packageSourcesOf(stack, view.settings)).apt;
  const proxy = sources.find(({ name }) => name === "debian")?.proxy ?? "";
  const command = ["bash", "-o", "pipefail", "-c", DOWNLOAD, "bash", "--proxy", proxy, "--url", url];
  const outcome = await attemptOnNode(stack, node, command);
  if (outcome.exitCode === 0) return storeFile(CILIUM_CHART, file, Buffer.from(outcome.stdout, "base64"), url);
  if (!/\b404\b/.test(outcome.stderr))
    throw new NestorError(`Cannot get ${url} from ${node}: ${describeFailure(outcome)}`);
}

export async function installCilium(work: Work, view: HostsView, hash: string): Promise<void> {
  const { stack, log, progress } = work;
  const { topology } = stack;
  const [node = ""] = controlMembers(view);
  const { mirror } = await driverOf(stack);
  let chart = await ciliumChart(topology);
  if (!chart && !mirror && topology.site.mirror) {
    await cacheFromMirror(work, view, node, topology.site.mirror);
    chart = await filesOf(CILIUM_CHART, { fetch: false });
  }
  await recordSources(stack);
  if (!chart && topology.chartValues.cilium) {
    throw new NestorError("charts.cilium needs Cilium's chart, which the mirror lacks. Make the bundle again, online.");
  }
  progress(chart ? "installing Cilium" : "installing Cilium with no Hubble, since the mirror lacks its chart");
  const settings = ciliumSettings(topology, view.settings, view.nodes);
  const items = (await ciliumObjects(topology, settings, chart)).map(({ metadata, ...object }) => ({
    ...object,
    metadata: { ...metadata, labels: { ...metadata.labels, "nestor/cilium": hash } },
  }));
  await mirror?.fill(stack, { versions: [], images: imagesIn(items) }, progress);
  const manifest = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const change = (command: string[], input?: string): Promise<string> =>
    changeNode(stack, node, { name: "install-cilium", command }, { input });
  await change(
    writeFileCommand(CNI_SCRIPT, "0755"),
    fs.readFileSync(path.join(packageRoot, "artifacts", "cni.sh"), "utf8"),
  );
  // They hold Hubble's keys.
  await change(writeFileCommand(CILIUM_OBJECTS, "0600"), manifest);
  log(await change([CNI_SCRIPT, "cilium", CILIUM_OBJECTS, hash, settings.encrypted ? "Wireguard" : "Disabled"]));
}
