// A renamed runner or task previews as a harmless update, yet a delete runs the command that old state holds.
import fs from "node:fs";
import path from "node:path";
import { TOOLS } from "../../adapters/toolchain/catalogue";
import { deriveSecret } from "../../model/phase/placeholders";
import { taskNamed } from "../../components/runner/lookup";
import { RUNNER } from "../../model/engine/runner-call";

jest.setTimeout(60_000);

const FIXTURES = path.join(__dirname, "../fixtures");

describe.each(fs.readdirSync(FIXTURES).filter((name) => name.startsWith("format-")))("the state of %s", (format) => {
  const { resources } = JSON.parse(fs.readFileSync(path.join(FIXTURES, format, "state.json"), "utf8")).deployment;
  const commands = resources.filter(({ type }) => type === "command:local:Command").map(({ inputs }) => inputs);
  const calls = commands
    .flatMap((inputs) => [inputs.create, inputs.update, inputs.delete])
    .flatMap((line) => /^(?<runner>\S+) (?:do|undo) (?<task>[\w-]+)/.exec(line ?? "")?.groups ?? []);
  const cleanups = commands.flatMap(
    ({ environment }) => JSON.parse(environment?.NESTOR_INPUT ?? "null")?.perimeter?.nodeCleanup?.run ?? [],
  );

  test("calls the runner where set-up links it", async () => {
    expect([...new Set(calls.map(({ runner }) => runner))]).toEqual([RUNNER]);
    const { links } = await TOOLS.runner.obtain(() => {});
    expect(fs.existsSync(links[path.relative(".tools", RUNNER)])).toBe(true);
  });

  test.each([
    ["commands", calls.map(({ task }) => task), "wipe-phase"],
    ["perimeters", cleanups, "reset-cluster"],
  ])("names only tasks that load, in its %s", (_where, names, known) => {
    expect(names).toContain(known);
    for (const name of new Set<string>(names)) expect(taskNamed(name, "bootstrap").name).toBe(name);
  });
});

// From openssl: any other value would rotate every password of every stack.
test.each([
  ["team-token", "iNKunJ0VkuusTTYWYTCA1zjeeGs2qVMz"],
  ["gitea-admin", "SlWSYT8qwydh1mp9YzxJ78Z72VaQrlYV"],
])("the secret %s derives from a seed as it always has", (name, secret) => {
  expect(deriveSecret("c2VlZA==", name)).toBe(secret);
});
