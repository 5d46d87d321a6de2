import { ciliumValues, withConfinedPorts, type CiliumSettings } from "../../../model/cluster/cilium";
import { SYSTEM } from "../../../model/cluster/system-objects";
import { NestorError } from "../../../model/common/errors";
import { namesImagesByTag } from "../../../model/upstream/images";
import { withoutDigest } from "../../../model/upstream/images/cluster";
import type { KubeObject } from "../../../model/phase/kube-object";
import { describeSource, sourceOf } from "../../../model/upstream/sources";
import type { Topology } from "../../../model/topology/types";
import { mapMappings, slimmed } from "../../../model/upstream/objects";
import { offline, requireStandInsAllowed } from "../../toolchain/stand-ins";
import { filesOf, whyMissing, type SourceFiles } from "./cache";
import { renderChart } from "./helm";
import { parseManifests } from "./manifest-text";

export const CILIUM_CHART = sourceOf("cilium");

/** Never kept, unlike other charts' objects: they hold the keys that the chart makes for Hubble. */
export async function ciliumObjects(
  topology: Topology,
  settings: CiliumSettings,
  chart: SourceFiles | undefined,
): Promise<KubeObject[]> {
  if (!chart && !topology.site.standIns) {
    throw new NestorError(
      `The mirror lacks the chart ${describeSource(CILIUM_CHART)}. Make the bundle again where the internet is reachable. ` +
        "For a trial, site.stand_ins: true mounts Cilium without its chart.",
    );
  }
  if (!chart) return withConfinedPorts((await offline()).plainCiliumObjects(settings), settings);
  const values = [ciliumValues(settings), topology.chartValues.cilium ?? {}];
  const release = { name: "cilium", namespace: SYSTEM, kubernetesVersion: topology.kubernetesVersion, values };
  const rendered = await parseManifests(await renderChart(CILIUM_CHART, chart, release), "Cilium's chart");
  const objects = withConfinedPorts(slimmed(rendered), settings);
  if (!namesImagesByTag(topology)) return objects;
  return mapMappings(objects, (one) =>
    typeof one.image === "string" ? { ...one, image: withoutDigest(one.image) } : one,
  );
}

/** Undefined where a mirror may have it, or has to do without. Elsewhere, a chart that can't be had is an error. */
export async function ciliumChart(topology: Topology): Promise<SourceFiles | undefined> {
  const chart = await filesOf(CILIUM_CHART, { fetch: true });
  if (!chart) requireStandInsAllowed("Cilium's chart");
  if (chart || topology.supply === "bundle" || topology.site.mirror) return chart;
  throw new NestorError(
    `Cannot get the chart ${describeSource(CILIUM_CHART)}: ${whyMissing(CILIUM_CHART.id)}. Go online, or see ` +
      "`nestor artifact bundle`.",
  );
}
