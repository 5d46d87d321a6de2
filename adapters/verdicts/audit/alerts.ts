import { namesOf } from "../../../model/cluster/hosts";
import { parsedAs } from "../../../model/common/json";
import type { Verdict } from "../../../model/phase/checks";
import { controlNodes } from "../../../model/topology/nodes";
import { failWith, runUp } from "../../../model/verdicts/audit/host-facts";
import { ok } from "../../../model/verdicts/health/live";
import { BRIEF_DIGEST, HASH_FILE, TURN } from "../../../model/verdicts/watch/layout";
import { turnSchema } from "../../../model/verdicts/watch/ledger";
import type { Stack } from "../../stack";
import type { Observer } from "../checks/observer";

export function auditReceivers({ topology, file }: Stack): Verdict[] {
  if (topology.alerts || topology.kind !== "prod") return [];
  const finding = topology.declinesAlerts
    ? ok("the file says `alerts: none`")
    : failWith("nobody is told when something breaks", `set alerts.to in ${file} or, to do without, \`alerts: none\``);
  return [{ id: "alerts/receivers", ...finding }];
}

/** A watch that can't deliver can't say so. A node that does not answer, or has not watched yet, is judged elsewhere. */
export async function auditDelivery(observer: Observer): Promise<Verdict[]> {
  const { name, topology } = observer.stack;
  const verdicts = namesOf(topology.alerts ? controlNodes(topology) : []).map(async (node): Promise<Verdict[]> => {
    const read = ["sh", "-c", 'if [ -e "$0" ] && [ ! -e "$1" ]; then echo unbriefed; else cat "$2"; fi'];
    const reading = observer.onNode(node, [...read, HASH_FILE, BRIEF_DIGEST, TURN], { sudo: true });
    const { stdout = "" } = (await observer.inTime(reading).catch(() => undefined)) ?? {};
    const id = `alerts/delivery/${node}`;
    if (stdout === "unbriefed")
      return [
        { id, ...failWith(`the run that set up the watch on ${node} did not give it the gates`, runUp(topology)) },
      ];
    const turn = parsedAs(turnSchema, stdout);
    if (!turn) return [];
    const finding =
      turn.faults.length === 0
        ? ok("the watch has delivered all that it had to say")
        : failWith(
            `the watch on ${node} can't deliver, and ${turn.ledger.outbox.length} message(s) wait: ${turn.faults.join("; ")}`,
            `mend that receiver, or \`alerts\` in the file. \`nestor ssh -s ${name} ${node} sudo nestor-watch\` then sends them`,
          );
    return [{ id, ...finding }];
  });
  return (await Promise.all(verdicts)).flat();
}
