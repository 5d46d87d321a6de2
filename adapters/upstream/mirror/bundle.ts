// What makes a bundle complete: the packages, the cluster's own images and Cilium's chart.
import fs from "node:fs";
import path from "node:path";
import { ciliumSettings } from "../../../model/cluster/cilium";
import { clusterSettings } from "../../../model/cluster/kubeadm-settings";
import { image, namesImagesByTag } from "../../../model/upstream/images";
import { ciliumSource } from "../../../model/upstream/sources";
import { ciliumImages, networkImages } from "../../../model/upstream/images/cluster";
import { imagesIn } from "../../../model/phase/plan-contents";
import { phaseNamed } from "../../../model/phase/registry";
import { sequenceOf } from "../../../model/phase/sequence";
import type { Topology } from "../../../model/topology/types";
import { addSource } from "./source-bundle";
import { digestsOf, type BundleIndex, type PartialIndex } from "./bundle-index";
import { ciliumChart, ciliumObjects } from "../sources/cilium";
import type { Progress } from "../../toolchain/cache";
import { imagePiece } from "./images";
import { ARCHITECTURE } from "./pieces";
import { gather } from "./fill";

/** The topology with its images named as they are once a mirror supplies it, and its sources from upstream. */
export function mirrored(topology: Topology): Topology {
  const { site } = topology;
  return { ...topology, supply: site.standIns ? "bundle" : "internet", site: { ...site, mirror: undefined } };
}

export async function completeBundle(
  topology: Topology,
  draft: string,
  partial: PartialIndex,
  progress: Progress,
): Promise<BundleIndex> {
  const { kubernetesVersion, ciliumVersion, network, site } = topology;
  const chart = network.cni === "cilium" ? await ciliumChart(topology) : undefined;
  const how = { progress, fresh: true, apt: site.apt, upstreamOnly: !site.standIns };
  // With stand-ins for Cilium's images there is no Envoy, which only nodes that are containers go without.
  const contained =
    chart !== undefined && (await imagePiece(ciliumImages(ciliumVersion).agent, how)).assembled.length > 0;
  const settings = { ...ciliumSettings(topology, clusterSettings(topology, undefined, undefined)), contained };
  const ofChart = chart ? imagesIn(await ciliumObjects(topology, settings, chart)) : [];
  // Local volumes and `nestor test` need busybox, whatever the layers.
  const wanted = [
    ...partial.images,
    image(topology, "busybox"),
    ...networkImages(network.cni, ciliumVersion),
    ...ofChart,
  ];
  const wheels = sequenceOf(topology).flatMap((phase) => phaseNamed(phase)?.plan(topology).wheels ?? []);
  const { pieces, images } = await gather({ versions: [kubernetesVersion], images: wanted, wheels }, how);

  progress("Copying the packages and the images");
  const filter = (file: string): boolean => !path.basename(file).startsWith(".");
  for (const { folder, place } of pieces)
    await fs.promises.cp(folder, path.join(draft, place), { recursive: true, filter });
  const lacksChart = network.cni === "cilium" && !chart;
  return {
    format: 2,
    sources: [...partial.sources, ...(chart ? [addSource(draft, ciliumSource(ciliumVersion), chart)] : [])],
    images: [...images],
    holdsImages: true,
    architecture: ARCHITECTURE,
    kubernetes: kubernetesVersion,
    assembled: [...pieces.flatMap(({ assembled }) => assembled), ...(lacksChart ? ["Cilium's chart"] : [])],
    keepsDigests: !namesImagesByTag(topology),
    files: await digestsOf(draft),
  };
}
