import { edgesOf, type Needs } from "./needs";

/** Arrows follow the mount: from a need to the phase that has it. */
export function asMermaid(needs: Needs): string {
  const id = (phase: string): string => phase.replaceAll("-", "_");
  const nodes = Object.keys(needs).map((phase) => `  ${id(phase)}["${phase}"]`);
  const edges = edgesOf(needs).map(([need, phase]) => `  ${id(need)} --> ${id(phase)}`);
  return ["flowchart LR", ...nodes, ...edges].join("\n");
}

export function asDot(needs: Needs): string {
  const nodes = Object.keys(needs).map((phase) => `  "${phase}";`);
  const edges = edgesOf(needs).map(([need, phase]) => `  "${need}" -> "${phase}";`);
  return ["digraph phases {", "  rankdir=LR;", "  node [shape=box, style=rounded];", ...nodes, ...edges, "}"].join(
    "\n",
  );
}
