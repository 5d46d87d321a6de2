import { ciliumSettings } from "../../model/cluster/cilium";
import { controlMembers } from "../../model/cluster/hosts";
import type { HostsView } from "../../model/cluster/state";
import { NestorError } from "../../model/common/errors";
import { imagesIn } from "../../model/phase/plan-contents";
import { bundledPath } from "../../model/upstream/sources";
import { runPlaybook } from "../ansible/run";
import { driverOf } from "../machines/driver";
import { describeFailure } from "../system/process";
import { filesOf, storeFile } from "../supply/sources/cache";
import { CILIUM_CHART, ciliumChart, ciliumObjects } from "../supply/sources/cilium";
import { attemptOnNode } from "../hosts/ssh";
import { supplyOf } from "../ansible/site-supply";
import type { Work } from "./session";

const DOWNLOAD = 'curl --fail --silent --show-error --max-time 60 "$@" | base64 -w0';

/** This machine may have no way to the mirror but through a node. */
async function cacheFromMirror({ stack }: Work, view: HostsView, node: string, mirror: string): Promise<void> {
  const [file = ""] = Object.keys(CILIUM_CHART.files);
  const url = `${mirror}/${bundledPath(CILIUM_CHART, file)}`;
  const { sources } = (await supplyOf(stack, view.settings)).apt;
  const proxy = sources.find(({ name }) => name === "debian")?.proxy ?? "";
  const command = ["bash", "-o", "pipefail", "-c", DOWNLOAD, "bash", "--proxy", proxy, "--url", url];
  const outcome = await attemptOnNode(stack, node, command);
  if (outcome.exitCode === 0) return storeFile(CILIUM_CHART, file, Buffer.from(outcome.stdout, "base64"), url);
  if (!/\b404\b/.test(outcome.stderr))
    throw new NestorError(`Cannot get ${url} from ${node}: ${describeFailure(outcome)}`);
}

export async function installCilium(work: Work, view: HostsView, stamp: string): Promise<void> {
  const { stack, log, progress } = work;
  const { topology } = stack;
  const [node = ""] = controlMembers(view);
  const { mirror } = await driverOf(stack);
  let chart = await ciliumChart(topology);
  if (!chart && !mirror && topology.site.mirror) {
    await cacheFromMirror(work, view, node, topology.site.mirror);
    chart = await filesOf(CILIUM_CHART, { fetch: false });
  }
  if (!chart && topology.chartValues.cilium) {
    throw new NestorError("charts.cilium needs Cilium's chart, which the mirror lacks. Make the bundle again, online.");
  }
  progress(chart ? "installing Cilium" : "installing Cilium with no Hubble, since the mirror lacks its chart");
  const settings = ciliumSettings(topology, view.settings, view.nodes);
  const items = (await ciliumObjects(topology, settings, chart)).map(({ metadata, ...object }) => ({
    ...object,
    metadata: { ...metadata, labels: { ...metadata.labels, "nestor/cilium": stamp } },
  }));
  await mirror?.stock(stack, { versions: [], images: imagesIn(items) }, progress);
  const manifest = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const cilium = { manifest, stamp, encrypted: settings.encrypted };
  await runPlaybook(stack, "network", { limit: [node], vars: { cilium }, log });
}
