// Passphrase files as editors save them, with the real engine and restic. No cluster is needed.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(600_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
  export = mountStack({ phases: ["machines", "bootstrap"].map((name) => ({
    name, plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }) })) });`;
const TYPED = "clé secrète";
const LOSSY = "cl\uFFFD secr\uFFFDte";
const SAVED = {
  mark: Buffer.from(`\uFEFF${TYPED}\r\n`),
  ansi: Buffer.from(`${TYPED}\r\n`, "latin1"),
  wide: Buffer.from(`\uFEFF${TYPED}\r\n`, "utf16le"),
  plain: Buffer.from(`\n${TYPED} \r\n`),
  lines: Buffer.from(`${TYPED}\nnote\n`),
};
type Saved = keyof typeof SAVED;

const project = createProject({ index: PROGRAM });
const fileOf = (name: string) => path.join(project.home, name);
const from = (name: string) => ({
  env: { PULUMI_CONFIG_PASSPHRASE: undefined, PULUMI_CONFIG_PASSPHRASE_FILE: fileOf(name) },
});
const under = (phrase: string) => ({ env: { PULUMI_CONFIG_PASSPHRASE: phrase } });
const declare = (stack: string, kind = "prod") =>
  project.write(
    `topologies/${stack}.yaml`,
    topologyText({ target_kind: kind, layers: [], backups: { to: "backups" } }),
  );
const restic = (stack: string, password: string, ...args: string[]) =>
  execa(path.join(project.root, ".tools/bin/restic"), ["-r", `backups/${stack}`, "--no-cache", ...args], {
    cwd: project.root,
    env: { RESTIC_PASSWORD: password },
  });
const opens = (stack: string, options: execa.Options) =>
  succeeds(project.pulumi(["stack", "export", "--show-secrets", "-s", stack], options));

beforeAll(() => Object.entries(SAVED).forEach(([name, bytes]) => fs.writeFileSync(fileOf(name), bytes)));
afterAll(() => project.remove());

test("a file that Pulumi would misread is refused at its first use, and never printed", async () => {
  declare("site");
  for (const saved of ["mark", "ansi", "wide"]) {
    const { all } = await exits(2, project.nestor(["up", "-s", "site", "--yes"], from(saved)));
    expect(all).toContain(`${fileOf(saved)} is not plain UTF-8`);
    expect(all).not.toMatch(/s.{0,4}e.{0,4}c.{0,4}r/);
  }
  await succeeds(project.nestor(["up", "-s", "site", "--yes"], from("plain")));
  await opens("site", under(TYPED));
});

test("bare pulumi refuses it too", async () => {
  declare("bare");
  await succeeds(project.pulumi(["stack", "init", "bare"], from("mark")));
  const { all } = await project.pulumi(["up", "-s", "bare", "--yes", "--skip-preview"], from("mark"));
  expect(all).toContain("is not plain UTF-8");
  await succeeds(project.nestor(["up", "-s", "bare", "--yes"], from("plain")));
});

test("a file that is saved again with a mark or in UTF-16 still opens state and backups", async () => {
  await succeeds(project.nestor(["backup", "ls", "-s", "site"], from("plain")));
  await restic("site", TYPED, "init");
  for (const saved of ["mark", "wide"]) {
    await succeeds(project.nestor(["preview", "-s", "site"], from(saved)));
    await succeeds(project.nestor(["backup", "ls", "-s", "site"], from(saved)));
  }
});

test("a new passphrase comes only from a file that will open the stack", async () => {
  for (const saved of ["mark", "ansi", "wide", "lines"]) {
    const args = ["stack", "passphrase", "-s", "site", "--new-file", fileOf(saved), "--yes"];
    expect((await exits(2, project.nestor(args, from("plain")))).stderr).toMatch(/not plain UTF-8|must hold one line/);
  }
  await opens("site", under(TYPED));
});

test.each<[string, Saved, execa.Options, string | undefined]>([
  ["kept-mark", "mark", from("mark"), TYPED],
  ["raw-bytes", "ansi", from("ansi"), LOSSY],
  ["lost-accents", "ansi", under(LOSSY), LOSSY],
  ["raw-wide", "wide", from("wide"), undefined],
])("a stack that was made with a misread file opens, and takes the typed one: %s", async (stack, saved, old, key) => {
  declare(stack);
  await succeeds(project.nestor(["up", "-s", stack, "--yes"], under("first")));
  const exported = JSON.parse((await opens(stack, under("first"))).stdout);
  // Pulumi itself encrypts the same state under what it makes of the file.
  await succeeds(project.pulumi(["stack", "rm", stack, "--yes", "--force"], under("first")));
  await succeeds(project.pulumi(["stack", "init", stack], old));
  const salt = /encryptionsalt: (.*)/.exec(project.read(`Pulumi.${stack}.yaml`))![1];
  exported.deployment.secrets_providers.state.salt = salt;
  await succeeds(project.pulumi(["stack", "import", "-s", stack], { ...old, input: JSON.stringify(exported) }));
  if (key) await restic(stack, key, "init");

  const { stderr } = await succeeds(project.nestor(["up", "-s", stack, "--yes"], from(saved)));
  expect(stderr).toContain("nestor stack passphrase");
  await succeeds(project.nestor(["backup", "ls", "-s", stack], from(saved)));
  const change = ["stack", "passphrase", "-s", stack, "--new-file", fileOf("plain"), "--yes"];
  await succeeds(project.nestor(change, from(saved)));
  const seedIn = ({ deployment }) => deployment.resources.find(({ urn }) => urn.endsWith("secret-seed")).outputs.stdout;
  expect(seedIn(JSON.parse((await opens(stack, under(TYPED))).stdout))).toEqual(seedIn(exported));
  if (key) await restic(stack, TYPED, "cat", "config");
});

test("a damaged passphrase.json is made again from state", async () => {
  const record = ".nestor/stacks/site/passphrase.json";
  const whole = project.read(record);
  project.write(record, whole.slice(0, 18));
  await succeeds(project.nestor(["preview", "-s", "site"], from("plain")));
  expect(project.read(record)).toBe(whole);
});
