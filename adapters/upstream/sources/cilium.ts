import { ciliumValues, withConfinedPorts, type CiliumSettings } from "../../../model/cluster/cilium";
import { SYSTEM } from "../../../model/cluster/system-objects";
import { NestorError } from "../../../model/common/errors";
import { namesImagesByTag } from "../../../model/upstream/images";
import { withoutDigest } from "../../../model/upstream/images/cluster";
import type { KubeObject } from "../../../model/phase/kube-object";
import { ciliumSource, describeSource } from "../../../model/upstream/sources";
import type { Topology } from "../../../model/topology/types";
import { mapMappings, slimmed } from "../../../model/upstream/objects";
import { offline, requireStandInsAllowed } from "../../toolchain/stand-ins";
import { filesOf, whyMissing, type SourceFiles } from "./cache";
import { renderChart } from "./helm";
import { parseManifests } from "./manifest-text";

/** Never kept, unlike other charts' objects: they hold the keys that the chart makes for Hubble. */
export async function ciliumObjects(
  topology: Topology,
  settings: CiliumSettings,
  chart: SourceFiles | undefined,
): Promise<KubeObject[]> {
  const source = ciliumSource(topology.ciliumVersion);
  if (!chart && !topology.site.standIns) {
    throw new NestorError(
      `The mirror lacks the chart ${describeSource(source)}. Make the bundle again where the internet is reachable. ` +
        "For a trial, site.stand_ins: true mounts Cilium without its chart.",
    );
  }
  if (!chart) return withConfinedPorts((await offline()).plainCiliumObjects(settings, source.version), settings);
  const values = [ciliumValues(settings), topology.chartValues.cilium ?? {}];
  const release = { name: "cilium", namespace: SYSTEM, kubernetesVersion: topology.kubernetesVersion, values };
  const rendered = await parseManifests(await renderChart(source, chart, release), "Cilium's chart");
  const objects = withConfinedPorts(slimmed(rendered), settings);
  if (!namesImagesByTag(topology)) return objects;
  return mapMappings(objects, (one) =>
    typeof one.image === "string" ? { ...one, image: withoutDigest(one.image) } : one,
  );
}

/** Undefined where a mirror may have it, or has to do without. Elsewhere, a chart that can't be had is an error. */
export async function ciliumChart(topology: Topology): Promise<SourceFiles | undefined> {
  const source = ciliumSource(topology.ciliumVersion);
  const chart = await filesOf(source, { fetch: true });
  if (!chart) requireStandInsAllowed("Cilium's chart");
  if (chart || topology.supply === "bundle" || topology.site.mirror) return chart;
  throw new NestorError(
    `Cannot get the chart ${describeSource(source)}: ${whyMissing(source.id)}. Go online, or see ` +
      "`nestor artifact bundle`.",
  );
}
