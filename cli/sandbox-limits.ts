import { offline } from "../adapters/toolchain/stand-ins";
import { plansOf } from "../components/catalogue";
import { imagesOf } from "../model/phase/plan-contents";
import type { Topology } from "../model/topology/types";

/** A sandbox's mirror can assemble many images. All others, and every chart, must come from their registries. */
export async function sandboxWarnings(topology: Topology): Promise<string[]> {
  const { brickImages, platformImages } = await offline();
  const upstream = [...plansOf(topology)].filter(
    ([, plan]) =>
      plan.steps.some(({ kind }) => kind === "source") ||
      imagesOf(plan).some((image) => ![...brickImages(), ...platformImages()].includes(image)),
  );
  if (upstream.length === 0) return [];
  return [
    `${upstream.map(([phase]) => phase).join(", ")}: a sandbox mounts these only where this machine reaches their ` +
      "charts and image registries. Elsewhere `up` stops before its first change.",
  ];
}
