import type { Verdict } from "../../model/phase/checks";
import { Refusal, UsageError } from "../../model/common/errors";
import { columns } from "../text";
import type { CommandRunner, Invocation } from "../command";
import { scenariosOf, type Scenario } from "../trials/scenarios";
import { Trial, verdictOf } from "../trials/trial";
import { reportVerdicts } from "../verdict-report";

function list({ report }: Invocation, scenarios: readonly Scenario[]): void {
  const rows = scenarios.map(({ name, summary, disruptive, misfit }) => {
    return [name, summary, misfit ? `never: ${misfit}` : disruptive ? "--full" : "--run"];
  });
  const document = { scenarios: scenarios.map((scenario) => ({ ...scenario, fits: !scenario.misfit })) };
  report(document, () => columns(["SCENARIO", "PROVES", "RUNS WITH"], rows));
}

function named(scenarios: readonly Scenario[], name: string): Scenario {
  const scenario = scenarios.find((candidate) => candidate.name === name);
  if (!scenario)
    throw new UsageError(`There is no scenario ${name}. Choose from: ${scenarios.map((it) => it.name).join(", ")}.`);
  if (scenario.misfit) throw new Refusal(`the scenario ${name} can't run here: ${scenario.misfit}.`);
  return scenario;
}

export const run: CommandRunner = async (invocation) => {
  const { args, options } = invocation;
  const stack = await invocation.stack();
  const scenarios = scenariosOf(stack.topology);
  if (args.length === 0 && !options.run && !options.full) return list(invocation, scenarios);

  const fitting = scenarios.filter(({ misfit, disruptive }) => !misfit && (options.full || !disruptive));
  const chosen = args.length > 0 ? args.map((name) => named(scenarios, name)) : fitting;
  const disruptive = chosen.filter((scenario) => scenario.disruptive).map(({ name }) => name);
  if (disruptive.length > 0) await invocation.confirm(`Disturb ${stack.name} with ${disruptive.join(", ")}?`);

  let trial: Promise<Trial> | undefined;
  const verdicts: Verdict[] = [];
  for (const { name, verify } of chosen) {
    console.error(`${name}…`);
    verdicts.push(await verdictOf(name, () => (trial ??= Trial.open(stack)).then(verify)));
  }
  return reportVerdicts(invocation, verdicts);
};
