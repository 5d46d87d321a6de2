import { shownPath } from "../../adapters/stack/topology-file";
import { ownPhases } from "../../model/phase/registry";
import { needsOf, sequenceOf } from "../../model/phase/sequence";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";

export const run: CommandRunner = async (invocation) => {
  const { name, file, topology, warnings: ofFile } = await invocation.stack();
  if (ownPhases().length) (await import("../../components/base/resolve")).checkedPlans(topology);
  const limits = topology.driver === "sandbox" ? (await import("../sandbox-limits")).sandboxWarnings(topology) : [];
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
