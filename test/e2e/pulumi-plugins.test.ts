// What nestor relies on, and must survive, in the command provider and the language host. It drives the real engine,
// so it judges whichever plugins set-up installed: the official ones or the stand-ins.
import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { packageRoot, toolPath } from "../../adapters/system/project";
import { toolReport } from "../../adapters/toolchain";
import { given } from "../support/skip";

jest.setTimeout(240_000);

const PROGRAM = `
import { local } from "@pulumi/command";
import { getStack, runtime } from "@pulumi/pulumi";
import { readFileSync } from "node:fs";

const commands: Record<string, { options?: object }> = JSON.parse(readFileSync(getStack() + ".json", "utf8"));
for (const [name, { options, ...inputs }] of Object.entries(commands)) new local.Command(name, inputs, options);
export const host = { typescript: process.env.PULUMI_NODEJS_TYPESCRIPT ?? "unset", colour: runtime.getConfig("nestor:colour") };
`;

const folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "nestor plugins ")));
const read = (file) => (fs.existsSync(path.join(folder, file)) ? fs.readFileSync(path.join(folder, file), "utf8") : "");
const env = { HOME: folder, PULUMI_CONFIG_PASSPHRASE: "", PULUMI_BACKEND_URL: undefined, OPERATORS_OWN: "inherited" };

async function stackNamed(name) {
  const pulumi = (...args) =>
    execa(toolPath("pulumi", packageRoot), [...args, "--stack", name, "--non-interactive"], {
      cwd: folder,
      env,
      all: true,
      reject: false,
    });
  const declare = (commands) => fs.writeFileSync(path.join(folder, `${name}.json`), JSON.stringify(commands));
  expect(await pulumi("stack", "init")).toMatchObject({ exitCode: 0 });
  return {
    pulumi,
    declare,
    up(commands) {
      declare(commands);
      return pulumi("up", "--yes", "--skip-preview", "--continue-on-error");
    },
    async outputs() {
      const { resources } = JSON.parse((await pulumi("stack", "export")).stdout).deployment;
      return Object.fromEntries(resources.map(({ urn, outputs }) => [urn.split("::").at(-1), outputs]));
    },
  };
}

async function written(file) {
  while (!read(file)) await new Promise((resolve) => setTimeout(resolve, 50));
  return read(file);
}

beforeAll(() => {
  fs.mkdirSync(path.join(folder, ".nestor", "state"), { recursive: true });
  fs.copyFileSync(path.join(packageRoot, "Pulumi.yaml"), path.join(folder, "Pulumi.yaml"));
  for (const entry of ["node_modules", "tools"])
    fs.symlinkSync(path.join(packageRoot, entry), path.join(folder, entry));
  fs.writeFileSync(path.join(folder, "package.json"), JSON.stringify({ exports: { ".": "./tools/script.ts" } }));
  fs.writeFileSync(path.join(folder, "index.ts"), PROGRAM);
});

afterAll(() => fs.rmSync(folder, { recursive: true, force: true }));

describe("a Command's life", () => {
  const commands = (version) => ({
    plain: { create: "echo spoken-aloud; cat; printf 'err\\n\\n' >&2", stdin: "from stdin\n" },
    deaf: { create: "true", stdin: "x".repeat(300_000) },
    lingering: { create: "(sleep 0.3; echo late) &" },
    place: { create: 'echo "$(pwd -P) $OPERATORS_OWN $OURS"', environment: { OURS: "given" } },
    quiet: { create: "echo $((6 * 7))-hush", logging: "none", options: { additionalSecretOutputs: ["stdout"] } },
    updated: {
      create: "echo first",
      update: 'echo "after $PULUMI_COMMAND_STDOUT"',
      delete: 'echo "$VERSION $PULUMI_COMMAND_STDOUT" >> updated.deleted',
      environment: { VERSION: version },
    },
    forgetful: { create: 'echo "[$PULUMI_COMMAND_STDOUT]"', stdin: version, addPreviousOutputInEnv: false },
    "delete-edited": { create: "echo ran >> delete-edited.log", delete: `: ${version}` },
    triggered: {
      create: `echo create ${version} >> triggered.log`,
      update: "echo update >> triggered.log",
      delete: `echo delete ${version} >> triggered.log`,
      triggers: [version],
    },
  });
  let stack;

  test("a preview runs nothing", async () => {
    stack = await stackNamed("life");
    stack.declare(commands("1"));
    await stack.pulumi("config", "set", "colour", "teal");
    expect(await stack.pulumi("preview")).toMatchObject({ exitCode: 0 });
    expect(read("triggered.log")).toBe("");
  });

  test("create logs its lines and keeps both streams, less one final newline", async () => {
    const { exitCode, all } = await stack.up(commands("1"));
    expect({ exitCode, all }).toMatchObject({ exitCode: 0, all: expect.stringContaining("spoken-aloud") });
    expect(all).not.toMatch(/42-hush|warning/);
    const outputs = await stack.outputs();
    expect(outputs.plain).toMatchObject({ stdout: "spoken-aloud\nfrom stdin", stderr: "err\n" });
    expect(outputs.lingering.stdout).toBe("late");
    expect(outputs.place.stdout).toBe(`${folder} inherited given`);
    expect(outputs.quiet.stdout).toHaveProperty("ciphertext");
  });

  test("the language host runs index.ts through our loader, with the stack's configuration", async () => {
    expect((await stack.outputs())["nestor-life"].host).toEqual({ typescript: "unset", colour: "teal" });
  });

  test("a refresh checks nothing, and nothing changes after it", async () => {
    expect(await stack.pulumi("preview", "--refresh", "--expect-no-changes")).toMatchObject({ exitCode: 0 });
  });

  test("a change runs update or else create, and a trigger runs the new create before the old delete", async () => {
    expect(await stack.up(commands("2"))).toMatchObject({ exitCode: 0 });
    expect(await stack.outputs()).toMatchObject({ updated: { stdout: "after first" }, forgetful: { stdout: "[]" } });
    expect(read("updated.deleted")).toBe("");
    expect(read("delete-edited.log")).toBe("ran\nran\n");
    expect(read("triggered.log")).toBe("create 1\ncreate 2\ndelete 1\n");
  });

  test("delete runs with what state holds, not with what the program now says", async () => {
    stack.declare(commands("3"));
    expect(await stack.pulumi("destroy", "--yes", "--skip-preview")).toMatchObject({ exitCode: 0 });
    expect(read("updated.deleted")).toBe("2 after first\n");
  });
});

describe("a Command's failure", () => {
  const survivor = (name) =>
    `trap 'echo warned > ${name}.signal' TERM INT; ` +
    `(while kill -0 $$; do sleep 0.05; done; echo alive > ${name}.orphan) >/dev/null 2>&1 & ` +
    `echo $$ > ${name}.pid; wait`;
  let stack;

  test("prints the text and both streams whatever logging says, and leaves nothing in state", async () => {
    stack = await stackNamed("failure");
    const create = "echo out-$((1 + 1)); echo err-$((1 + 2)) >&2; exit 7";
    const { exitCode, all } = await stack.up({ broken: { create, delete: "true", logging: "none" } });
    expect(exitCode).not.toBe(0);
    for (const text of ["exit status 7", create, "out-2", "err-3"]) expect(all).toContain(text);
    expect(await stack.outputs()).not.toHaveProperty("broken");
  });

  test("a timeout kills the direct child without warning, and nothing else", async () => {
    const { all } = await stack.up({
      slow: { create: survivor("slow"), options: { customTimeouts: { create: "2s" } } },
    });
    expect(all).toContain("signal: killed");
    expect(await written("slow.orphan")).toBe("alive\n");
    expect(read("slow.signal")).toBe("");
  });

  test("so does the first Ctrl-C", async () => {
    const running = stack.up({ stopped: { create: survivor("stopped") } });
    await written("stopped.pid");
    running.kill("SIGINT");
    expect(await written("stopped.orphan")).toBe("alive\n");
    expect((await running).exitCode).not.toBe(0);
    expect(read("stopped.signal")).toBe("");
  });

  test("a logged line over 64 KiB stalls its command, and an unlogged one does not", async () => {
    const flood = "head -c 4000000 /dev/zero | tr '\\0' x";
    const running = (await stackNamed("stall")).up({
      logged: { create: `echo $$ > logged.pid; ${flood}; echo yes > logged.done` },
      unlogged: {
        create: `until [ -s logged.pid ]; do sleep 0.05; done; ${flood}; ${flood}; echo yes > unlogged.done; exec sleep 600`,
        logging: "none",
      },
    });
    await written("unlogged.done");
    // Only a second Ctrl-C ends such a run.
    const interrupts = setInterval(() => running.kill("SIGINT"), 500);
    await running;
    clearInterval(interrupts);
    expect(read("logged.done")).toBe("");
  });

  test("a program that throws is reported once", async () => {
    const { exitCode, all } = await stack.up(null);
    expect(exitCode).not.toBe(0);
    expect(all).toContain("Cannot convert undefined or null to object");
    expect(all).not.toContain("non-zero exit code");
  });

  const isStandIn = toolReport(packageRoot).some(
    ({ id, detail }) => id === "command-provider" && /stand-in/.test(detail),
  );

  given(
    isStandIn,
    "the stand-in: the official provider is set up",
    test,
  )("the stand-in refuses an input that it does not implement", async () => {
    const { all } = await stack.up({ assets: { create: "echo ran > assets.log", assetPaths: ["*"] } });
    expect(all).toContain("does not implement assetPaths");
    expect(read("assets.log")).toBe("");
  });
});
