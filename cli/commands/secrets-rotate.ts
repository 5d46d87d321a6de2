import { randomBytes } from "node:crypto";
import { readState } from "../../adapters/engine/state";
import { operatorName } from "../../adapters/hosts/change";
import { rotationsOf, seedIdIn } from "../../adapters/kube/rotations";
import { NestorError, Refusal, UsageError } from "../../model/common/errors";
import { suggest } from "../../model/common/suggestion";
import { recordedPhases } from "../../model/engine/state";
import { namesOfPhase } from "../../model/topology/addons";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { mount } from "../runs/changes";
import { followWithCopies, prepareToMount, showPlan } from "../runs/mount-command";
import { otherReaders, usedPasswords } from "../runs/rotation";
import { refuseHeldScope } from "../runs/scope";

export const run: CommandRunner = async (invocation) => {
  const [name = ""] = invocation.args;
  const whole = await invocation.stack();
  const passwords = usedPasswords(whole);
  const password = passwords.find((one) => one.name === name);
  if (!password) {
    const hint =
      passwords.length > 0
        ? suggest(
            name,
            passwords.map((one) => one.name),
          )
        : "Its layers have none.";
    throw new UsageError(`${whole.name} has no password ${JSON.stringify(name)} to rotate. ${hint}`);
  }
  const { resources = [] } = readState(whole);
  const mounted = recordedPhases(resources).map((phase) => phase.name);
  const only = password.phases.filter((phase) =>
    namesOfPhase(whole.topology, phase).some((it) => mounted.includes(it)),
  );
  const [seed, scoped] = [seedIdIn(resources), { ...whole, scope: { only } }];
  if (!seed || only.length === 0)
    throw new Refusal(`nothing that is mounted has ${name}. Run \`nestor up -s ${whole.name}\` first.`);
  refuseHeldScope(scoped);
  const situation = await prepareToMount(scoped);
  if (!situation.refreshable)
    throw new NestorError(
      `The API does not answer, so nothing was changed. \`nestor up -s ${whole.name}\` repairs that.`,
    );

  // It must come after the last one, even if that was made by a clock that runs ahead.
  const last = (await rotationsOf(whole, resources, situation))[name]?.date;
  const date = new Date(Math.max(Date.now(), (Date.parse(last ?? "") || 0) + 1)).toISOString();
  const stack = {
    ...scoped,
    rotates: { [name]: { suffix: randomBytes(8).toString("hex"), seed, date, by: operatorName() } },
  };
  const left = (await showPlan(stack, situation)).phases.find((it) => it.standing && only.includes(it.name));
  if (left) throw new Refusal(`${left.name} would keep the old password, as it is ${left.standing?.reason}`);
  await invocation.confirm(`Apply this plan, and change ${name} of the ${stack.topology.kind} stack ${stack.name}?`);
  console.error(
    `If this run is cut short, run it again. Once it has changed anything, \`nestor up\` also finishes it.`,
  );
  const phases = await mount(stack, { ...situation, isPlanShown: true }, "secrets rotate");
  await followWithCopies(whole, true);
  const readers = await otherReaders(whole, phases);
  if (readers.length > 0) warn(`these read it and are not nestor's, so restart them yourself: ${readers.join(", ")}`);
  invocation.report(
    { stack: stack.name, name, phases, otherReaders: readers },
    () =>
      `${name} is changed. \`nestor access -s ${stack.name}\` gives the new logins, with --passwords or --write-env.`,
  );
};
