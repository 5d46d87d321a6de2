import { readFlagFiles } from "../../adapters/cluster/flag-files";
import type { Stack } from "../../adapters/stack";
import { readRecord } from "../../adapters/stack/identity-record";
import { refuseTooOldToCreate } from "../../model/cluster/refusals";
import { shownPath } from "../../adapters/stack/topology-file";
import { ownPhases } from "../../model/phase/registry";
import { needsOf, sequenceOf } from "../../model/phase/sequence";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";

/** Returns the add-ons' warnings, and what it could not check. */
async function checkPlans(stack: Stack): Promise<string[]> {
  if (ownPhases().length + stack.topology.addons.length === 0) return [];
  const plans = (await import("../../components/base/resolve")).checkedPlans(stack.topology);
  const { planAddons } = await import("../../components/addons");
  const warnings: string[] = [];
  for (const [name, { missingSources }] of await planAddons(stack, plans, { warn: (text) => warnings.push(text) }))
    warnings.push(...missingSources.map((source) => `the add-on ${name} is unchecked: ${source} is out of reach.`));
  return warnings;
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const { name, file, topology, warnings: ofFile } = stack;
  const record = readRecord(stack);
  refuseTooOldToCreate(topology, record);
  if (!record?.adopted) readFlagFiles(stack);
  const limits = [
    ...(await checkPlans(stack)),
    ...(topology.driver === "sandbox" ? await (await import("../sandbox-limits")).sandboxWarnings(topology) : []),
  ];
  limits.forEach(warn);
  const warnings = [...ofFile, ...limits];
  const { kind, driver, kubernetesVersion } = topology;
  const { backend } = topology.storage;
  const nodes = topology.nodes.map((node) => ({ name: node.name, roles: node.roles }));
  const sequence = sequenceOf(topology);
  invocation.report({ stack: name, kind, backend, nodes, sequence, needs: needsOf(topology), warnings }, () =>
    [
      `${shownPath(file)} is valid.`,
      `  stack     ${name} (${kind}, ${driver}${topology.disposable ? ", disposable" : ""})`,
      `  cluster   Kubernetes ${kubernetesVersion}, ${topology.network.cni}, ${backend}`,
      `  nodes     ${nodes.map((node) => `${node.name} (${node.roles.join(", ")})`).join(", ")}`,
      `  sequence  ${sequence.join(", ")}`,
    ].join("\n"),
  );
};
