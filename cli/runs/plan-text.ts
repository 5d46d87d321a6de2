import colors from "picocolors";
import type { Stack } from "../../adapters/stack";
import { describeRef } from "../../model/phase/kube-object";
import { pendingPhases, type Action, type PlannedPhase } from "../../model/engine/run";
import { columns } from "../columns";
import type { StackPlan } from "./survey";

const SHOWN_DETAILS = 6;
const ACTIONS: Record<Action, string> = {
  mount: colors.green("+ mount"),
  update: colors.yellow("~ update"),
  repair: colors.yellow("! repair"),
  remove: colors.red("- remove"),
  none: colors.dim("= none"),
};

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? "" : "s"}`;
}

function wanted({ topology }: Stack, { name, action, objects, warnings }: PlannedPhase): string {
  if (action === "remove") return "not in the file";
  if (name === "machines") return `${count(topology.nodes.length, "node")}, ${topology.driver}`;
  if (name === "bootstrap") return `Kubernetes ${topology.kubernetesVersion}, ${topology.network.cni}`;
  const unexpanded = warnings.some((warning) => warning.startsWith("could not expand"));
  return objects || unexpanded ? `${count(objects, "object")}${unexpanded ? " + sources" : ""}` : "node settings";
}

function real({ action, findings, changes }: PlannedPhase): string {
  if (findings.some((finding) => finding.startsWith("unconfirmed"))) return "unconfirmed";
  if (findings.length) return action === "mount" ? "half mounted" : "gate fails";
  if (action === "mount") return "not mounted";
  if (action === "remove") return "mounted";
  return changes.length ? `${count(changes.length, "object")} to change` : "gate holds";
}

/** Deletions and effects are never left out. */
function details({ name, action, findings, changes, effects, warnings }: PlannedPhase): string[] {
  const deletions = changes.filter((change) => /^(delete|replace) /.test(change));
  const others = action === "mount" ? [] : changes.filter((change) => !deletions.includes(change));
  const lines = [...warnings, ...findings, ...others];
  const hidden = lines.length - SHOWN_DETAILS;
  const shown = hidden > 1 ? [...lines.slice(0, SHOWN_DETAILS), `and ${hidden} more`] : lines;
  return [...shown, ...deletions, ...effects].map((line) => `${name}: ${line}`);
}

export function planText(stack: Stack, plan: StackPlan): string {
  const { kind, storage } = stack.topology;
  const head = ["phase", "wanted", "real", "plan"].map((title) => colors.bold(title));
  const rows = plan.phases.map((phase) => [phase.name, wanted(stack, phase), real(phase), ACTIONS[phase.action]]);
  const pending = pendingPhases(plan.phases).length;
  return [
    `${colors.bold(stack.name)} (${kind === "prod" ? colors.red(kind) : kind}, ${storage.backend})`,
    columns(head, rows),
    [
      ...plan.phases.flatMap(details),
      ...(plan.schedule ? [`backups: ${plan.schedule}`] : []),
      ...plan.leftovers.map((ref) => `leftover to remove: ${describeRef(ref)}`),
    ].join("\n"),
    pending || plan.leftovers.length || plan.schedule
      ? `${pending} of ${count(plan.phases.length, "phase")} to change.`
      : plan.phases.some((phase) => real(phase) === "unconfirmed")
        ? colors.yellow("Nothing is known to need a change, but what is unconfirmed is not known to be sound.")
        : "Nothing to do.",
  ]
    .filter(Boolean)
    .join("\n\n");
}
