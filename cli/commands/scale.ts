import { verifiedCluster } from "../../adapters/kube/guard";
import { readNodes } from "../../adapters/verdicts/discovery/cluster";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { readBrick, setReplicas } from "../../adapters/kube/scaling";
import type { Stack } from "../../adapters/stack";
import { refuseHeld } from "../../adapters/stack/holds";
import { shownPath } from "../../adapters/stack/topology-file";
import { rewriteOf } from "../../adapters/stack/topology-rewrite";
import { plansOf } from "../../components/catalogue";
import { NestorError } from "../../model/common/errors";
import { holds } from "../../model/verdicts/health/live";
import { keyOf, type ObjectRef } from "../../model/phase/kube-object";
import { fitReplicas, scalableIn } from "../../model/phase/scaling";
import { columns } from "../text";
import type { CommandRunner } from "../command";
import { setUp } from "../runs/tools";

interface Row {
  readonly ref: ObjectRef;
  readonly declared: number;
  readonly live: number;
  readonly wanted: number;
  readonly reason: string;
  readonly changes: boolean;
}

async function rowsOf({ topology }: Stack, kubectl: Kubectl, readyNodes: number): Promise<Row[]> {
  const rows = scalableIn(plansOf(topology).values()).map(async (ref): Promise<Row[]> => {
    const brick = await readBrick(kubectl, ref);
    if (!brick) return [];
    const { replicas: wanted, reason } = fitReplicas(brick, readyNodes);
    const declared = topology.replicas[ref.name] ?? 1;
    const changes = !brick.managedByArgo && (wanted !== declared || wanted !== brick.replicas);
    return [{ ref, declared, live: brick.replicas, wanted, reason, changes }];
  });
  return (await Promise.all(rows)).flat();
}

function table(rows: readonly Row[]): string {
  if (rows.length === 0) return "No brick that scales is mounted.";
  const cells = rows.map(({ ref, declared, live, wanted, reason }) =>
    [ref.name, declared, live, wanted, reason].map(String),
  );
  return columns(["BRICK", "FILE", "LIVE", "FITS", "WHY"], cells);
}

/** Returns what to tell the user. */
async function apply(stack: Stack, kubectl: Kubectl, changes: readonly Row[]): Promise<string> {
  const scaled = [...plansOf(stack.topology)].filter(([, plan]) =>
    scalableIn([plan]).some((ref) => changes.some((row) => keyOf(row.ref) === keyOf(ref))),
  );
  refuseHeld(
    stack,
    scaled.map(([phase]) => phase),
  );
  const stale = changes.filter(({ wanted, declared }) => wanted !== declared);
  const rewrite = rewriteOf(
    stack.file,
    stale.map(({ ref, wanted }) => ({ path: ["replicas", ref.name], update: () => wanted })),
  );
  // The file comes first: if the cluster then fails, the next `up` finishes the job.
  if (stale.length > 0) rewrite.write();
  for (const { ref, wanted } of changes) await setReplicas(kubectl, ref, wanted);
  return stale.length > 0 ? `Scaled, and wrote ${shownPath(rewrite.file)}.` : "Scaled.";
}

export const run: CommandRunner = async ({ options, stack: open, report }) => {
  const stack = await open();
  await setUp(stack, ["kubectl"]);
  const kubectl = await verifiedCluster(stack);
  const readyNodes = (await readNodes(kubectl)).filter((node) => holds(node, "Ready")).length;
  if (readyNodes === 0) throw new NestorError("No node is Ready, so there is nothing to fit to. See `nestor preview`.");
  const rows = await rowsOf(stack, kubectl, readyNodes);
  const changes = rows.filter((row) => row.changes);
  const applied = options.apply === true && changes.length > 0;
  const advice =
    changes.length > 0 ? "`--apply` writes these counts in the file, and on the cluster." : "Nothing to change.";
  const outcome = applied ? await apply(stack, kubectl, changes) : advice;
  const bricks = rows.map(({ ref, ...row }) => ({ name: ref.name, namespace: ref.namespace, ...row }));
  report({ stack: stack.name, readyNodes, bricks, applied }, () => `${table(rows)}\n${outcome}`);
};
