import { ciliumSettings, ciliumValues, type CiliumSettings } from "../../model/cluster/cilium";
import { controlMembers } from "../../model/cluster/hosts";
import { plainCiliumObjects } from "../../model/cluster/plain-cilium";
import type { HostsView } from "../../model/cluster/state";
import { SYSTEM } from "../../model/cluster/system-objects";
import { NestorError } from "../../model/errors";
import { namesImagesByTag } from "../../model/images";
import { withoutDigest } from "../../model/images/cluster";
import type { KubeObject } from "../../model/kube-object";
import { imagesIn } from "../../model/plan-contents";
import { bundledPath, describeSource, sourceOf } from "../../model/sources";
import type { Topology } from "../../model/topology/types";
import { mapMappings, slimmed } from "../../model/upstream-objects";
import { runPlaybook } from "../ansible/run";
import { driverOf } from "../machines/driver";
import { describeFailure } from "../process";
import { filesOf, storeFile, whyMissing, type SourceFiles } from "../sources/cache";
import { renderChart } from "../sources/helm";
import { parseManifests } from "../sources/manifest-text";
import { attemptOnNode } from "../ssh";
import { supplyOf } from "../supply/site";
import type { Work } from "./session";

export const CILIUM_CHART = sourceOf("cilium");
const DOWNLOAD = 'curl --fail --silent --show-error --max-time 60 "$@" | base64 -w0';

/** Never kept, unlike other charts' objects: they hold the keys that the chart makes for Hubble. */
export async function ciliumObjects(
  topology: Topology,
  settings: CiliumSettings,
  chart: SourceFiles | undefined,
): Promise<KubeObject[]> {
  if (!chart) return plainCiliumObjects(settings);
  const values = [ciliumValues(settings), topology.chartValues.cilium ?? {}];
  const release = { name: "cilium", namespace: SYSTEM, kubernetesVersion: topology.kubernetesVersion, values };
  const objects = slimmed(await parseManifests(await renderChart(CILIUM_CHART, chart, release), "Cilium's chart"));
  if (!namesImagesByTag(topology)) return objects;
  return mapMappings(objects, (one) =>
    typeof one.image === "string" ? { ...one, image: withoutDigest(one.image) } : one,
  );
}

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

/** Undefined where a mirror has to do without. Elsewhere, a chart that can't be had is an error. */
export async function ciliumChart(topology: Topology): Promise<SourceFiles | undefined> {
  const chart = await filesOf(CILIUM_CHART, { fetch: true });
  if (chart || namesImagesByTag(topology)) return chart;
  throw new NestorError(
    `Cannot get the chart ${describeSource(CILIUM_CHART)}: ${whyMissing(CILIUM_CHART.id)}. Go online, or see ` +
      "`nestor artifact bundle`.",
  );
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
