import { combine, conditionOf, fail, holds, ok, type Finding } from "./live";
import type { LiveNode } from "../../phase/live-objects";
import { nodeStates } from "../../contract/observation";

function classifyNode(name: string, node: LiveNode | undefined, version?: string): Finding {
  if (!node) return fail(`${name} is not in the cluster`);
  if (!holds(node, "Ready")) {
    return fail(`${name} is not Ready: ${conditionOf(node, "Ready")?.message ?? "it has not reported"}`);
  }
  const running = node.status?.nodeInfo?.kubeletVersion?.replace(/^v|[-+].*$/g, "");
  const wanted = version?.replace(/^v/, "");
  return wanted && running !== wanted ? fail(`${name} runs kubelet ${running || "?"}, not ${wanted}`) : ok(name);
}

export function classifyNodes(live: readonly LiveNode[], names: readonly string[], version?: string): Finding {
  const byName = new Map(live.map((node) => [node.metadata.name, node]));
  const findings = names.map((name) => classifyNode(name, byName.get(name), version));
  return combine(findings, `${names.length} of ${names.length} nodes Ready`);
}

export function classifyMachines(
  machines: readonly { readonly node: string; readonly status: string }[],
  names: readonly string[],
): Finding {
  const findings = names.map((name) => {
    const status = machines.find(({ node }) => node === name)?.status ?? "missing";
    return status === "running" ? ok(name) : fail(`the machine ${name} is ${status}`);
  });
  return combine(findings, `${names.length} of ${names.length} machines running`);
}

/** Takes the output of `systemctl show`. */
export function stoppedUnits(shown: string): string[] {
  return shown
    .split("\n\n")
    .filter((unit) => /^LoadState=loaded$/m.test(unit) && !/^ActiveState=(active|reloading)$/m.test(unit))
    .flatMap((unit) => /^Id=(.*)$/m.exec(unit)?.[1] ?? []);
}

export function classifyUnits(node: string, shown: string): Finding {
  const stopped = stoppedUnits(shown);
  return stopped.length > 0 ? fail(`${stopped.join(", ")} is stopped on ${node}`) : ok(node);
}

/** The Ready nodes that have an address, by name. */
export function readyAddresses(nodes: readonly LiveNode[]): { node: string; address: string }[] {
  return nodeStates({ nodes }).flatMap(({ name, address, ready }) => (ready && address ? { node: name, address } : []));
}
