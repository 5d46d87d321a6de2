import { readState } from "../../adapters/engine/state";
import { clusterIsVerified, verifyIdentity } from "../../adapters/kube/guard";
import { rotationsOf } from "../../adapters/kube/rotations";
import type { CommandRunner } from "../command";
import { usedPasswords } from "../runs/rotation";
import { columns, printable } from "../text";

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  const { resources = [] } = readState(stack);
  const clusterAnswers = resources.length > 0 && clusterIsVerified(await verifyIdentity(stack));
  const rotations = await rotationsOf(stack, resources, { clusterAnswers });
  const secrets = usedPasswords(stack).map((it) => ({
    ...it,
    rotated: rotations[it.name]?.date,
    by: rotations[it.name]?.by,
  }));
  const rows = secrets.map(({ name, opens, rotated, by }) => [
    name,
    opens,
    rotated ? printable(`${rotated.slice(0, 10)} by ${by}`) : "never",
  ]);
  invocation.report({ stack: stack.name, secrets }, () =>
    rows.length > 0 ? columns(["NAME", "OPENS", "ROTATED"], rows) : `${stack.name} has no password to rotate.`,
  );
};
