import { offline } from "../../adapters/toolchain/stand-ins";
import { plansOf } from "../../components/catalogue";
import { imagesOf } from "../../model/phase/plan-contents";
import type { Topology } from "../../model/topology/types";
import { readFlagFiles } from "../../adapters/cluster/flag-files";
import type { Stack } from "../../adapters/stack";
import { readRecord } from "../../adapters/stack/identity-record";
import { CONTAINERD_MINOR } from "../../model/cluster/package-sources/packages";
import { describeEndOfLife, describeSupport, pastEndOfLife, unsupportedOn } from "../../model/topology/support";
import { minorNumber } from "../../model/topology/versions";
import { refuseUnfitVersion } from "../../model/cluster/refusals";
import { shownPath } from "../../adapters/stack/topology-file";
import { ownPhases } from "../../model/phase/registry";
import { needsOf, sequenceOf } from "../../model/phase/sequence";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";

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

/** Returns the add-ons' warnings, and what it could not check. */
async function checkPlans(stack: Stack): Promise<string[]> {
  if (ownPhases().length + stack.topology.addons.length === 0) return [];
  const plans = (await import("../../components/base/resolve")).checkedPlans(stack.topology);
  const { planAddons } = await import("../../components/addons");
  const warnings: string[] = [];
  for (const [name, addon] of await planAddons(stack, plans, { warn: (text) => warnings.push(text) })) {
    for (const source of addon.missingSources)
      warnings.push(`the add-on ${name} is unchecked: ${addon.unrendered ?? `${source} is out of reach.`}`);
  }
  return warnings;
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const { name, file, topology, warnings: ofFile } = stack;
  const record = readRecord(stack);
  refuseUnfitVersion(topology, record);
  readFlagFiles(stack);
  const sequence = sequenceOf(topology);
  const limits = [
    ...unsupportedOn(minorNumber(topology.kubernetesVersion), topology, sequence).map(
      (part) => `${describeSupport(part)}, and this cluster has ${topology.kubernetesVersion}.`,
    ),
    ...(await checkPlans(stack)),
    ...(topology.driver === "sandbox" ? await (await import("./stack-validate")).sandboxWarnings(topology) : []),
  ];
  limits.forEach(warn);
  const warnings = [...ofFile, ...limits];
  const { kind, driver, kubernetesVersion } = topology;
  const { backend } = topology.storage;
  const nodes = topology.nodes.map((node) => ({ name: node.name, roles: node.roles }));
  const endOfLife = pastEndOfLife(topology, sequence, { pinned: CONTAINERD_MINOR, running: [] }, new Date());
  invocation.report(
    { stack: name, kind, backend, nodes, sequence, needs: needsOf(topology), warnings, endOfLife },
    () =>
      [
        `${shownPath(file)} is valid.`,
        `  stack     ${name} (${kind}, ${driver}${topology.disposable ? ", disposable" : ""})`,
        `  cluster   Kubernetes ${kubernetesVersion}, ${topology.network.cni}, ${backend}`,
        `  nodes     ${nodes.map((node) => `${node.name} (${node.roles.join(", ")})`).join(", ")}`,
        `  sequence  ${sequence.join(", ")}`,
        ...endOfLife.map(describeEndOfLife),
      ].join("\n"),
  );
};
