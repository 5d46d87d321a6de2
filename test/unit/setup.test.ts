import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { toolReport } from "../../adapters/toolchain";
import { requireSystemPackages } from "../../adapters/toolchain/apt";
import { buildOnce, folderOf, isBuilt } from "../../adapters/toolchain/cache";
import { condaEnvironment } from "../../adapters/toolchain/conda";
import { KUBERNETES_PROVIDER_VERSION, PULUMI_VERSION } from "../../adapters/toolchain/pulumi";
import { link, receiptOf } from "../../adapters/toolchain/links";
import { findOnPath } from "../../adapters/toolchain/search-path";

const LOADER = path.join(packageRoot, "tools", "typescript-loader.cjs");
const unreachable = () => undefined;
const ambient = { ...process.env };
let folder;

function write(file, text) {
  fs.mkdirSync(path.dirname(path.join(folder, file)), { recursive: true });
  fs.writeFileSync(path.join(folder, file), text, { mode: 0o755 });
  return path.join(folder, file);
}

beforeEach(() => {
  folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "nestor setup ")));
  process.env.XDG_CACHE_HOME = path.join(folder, "cache");
});

afterEach(() => {
  process.env = { ...ambient };
  fs.rmSync(folder, { recursive: true });
});

describe("the cache", () => {
  const entry = { name: "thing", pins: "1" };

  test("builds once for each set of pins", async () => {
    const build = jest.fn(async () => undefined);
    const [first, second] = await Promise.all([
      buildOnce(entry, unreachable, build),
      buildOnce(entry, unreachable, build),
    ]);
    expect([second, await buildOnce(entry, unreachable, build)]).toEqual([first, first]);
    expect(build).toHaveBeenCalledTimes(1);
    expect(await buildOnce({ ...entry, pins: "2" }, unreachable, build)).not.toBe(first);
  });

  test("starts again from nothing after a build that did not finish", async () => {
    const broken = buildOnce(entry, unreachable, async (target) => {
      fs.writeFileSync(path.join(target, "half"), "");
      throw new Error("cut short");
    });
    await expect(broken).rejects.toThrow("cut short");
    expect(isBuilt(entry)).toBe(false);
    await buildOnce(entry, unreachable, async (target) => expect(fs.readdirSync(target)).toEqual([]));
    expect(isBuilt(entry)).toBe(true);
  });

  test.each([
    ["is cut short", "lib/file", (file) => fs.truncateSync(file, 1)],
    ["is lost", "lib/file", (file) => fs.rmSync(file)],
    ["lists them and is garbled", ".complete", (file) => fs.writeFileSync(file, "[[")],
  ])("builds again when a file %s", async (_, name, damage) => {
    const build = jest.fn(async (target) => void write(path.relative(folder, `${target}/lib/file`), "whole"));
    damage(path.join(await buildOnce(entry, unreachable, build), name));
    expect(fs.readFileSync(`${await buildOnce(entry, unreachable, build)}/lib/file`, "utf8")).toBe("whole");
    expect(build).toHaveBeenCalledTimes(2);
  });

  test("keeps a build whose marker lists no files", () => {
    write(path.relative(folder, `${folderOf(entry)}/.complete`), "");
    expect(isBuilt(entry)).toBe(true);
  });

  test("makes another process wait for the build under way", async () => {
    const script = `require("./adapters/toolchain/cache.ts").buildOnce(${JSON.stringify(entry)}, console.log, () => process.exit(9)).then(console.log)`;
    let finished;
    await buildOnce(entry, unreachable, async () => {
      const other = execa(process.execPath, ["-r", LOADER, "-e", script], { cwd: packageRoot, env: process.env });
      finished = other.then(({ stdout }) => stdout);
      await new Promise((resolve) => other.stdout.once("data", resolve));
    });
    expect(await finished).toBe(`thing: waiting for another set-up\n${folderOf(entry)}`);
  });

  test("names micromamba when it is missing", async () => {
    process.env.PATH = folder;
    delete process.env.MAMBA_EXE;
    await expect(condaEnvironment("helm", ["x=1"], unreachable)).rejects.toThrow(
      /micromamba is missing.*helm. Install it/,
    );
  });
});

test("a system package may be asked for by one of its files, as Debian's keyring is", () => {
  const keys = path.join(folder, "keys.gpg");
  expect(() => requireSystemPackages({ [keys]: "some-keyring" })).toThrow("sudo apt-get install some-keyring");
  fs.writeFileSync(keys, "");
  expect(() => requireSystemPackages({ [keys]: "some-keyring" })).not.toThrow();
});

describe(".tools", () => {
  const pinnedAt = (version) => ({ pins: () => version, obtain: jest.fn() });

  test("leads to the same programs after the project has moved", () => {
    const links = { "bin/inner": write("a b/src/inner", "inner"), "bin/outer": write("elsewhere/outer", "outer") };
    link("tool", pinnedAt(1), { origin: "here", links }, path.join(folder, "a b"));
    const moved = path.join(folder, "elsewhere", "deeper");
    fs.renameSync(path.join(folder, "a b"), moved);
    for (const name of ["inner", "outer"]) expect(fs.readFileSync(`${moved}/.tools/bin/${name}`, "utf8")).toBe(name);
    expect(receiptOf("tool", pinnedAt(1), moved)?.origin).toBe("here");
  });

  test("is out of date once a pin changes or the cache is emptied", () => {
    const program = write("cache/program", "");
    link("tool", pinnedAt(1), { origin: "here", links: { "bin/program": program } }, folder);
    expect(receiptOf("tool", pinnedAt(1), folder)).toBeDefined();
    expect(receiptOf("tool", pinnedAt(2), folder)).toBeUndefined();
    fs.rmSync(program);
    expect(receiptOf("tool", pinnedAt(1), folder)).toBeUndefined();
  });

  test("is never taken for the user's own installation", () => {
    const programs = [write(".tools/bin/pulumi", ""), write("usr/bin/pulumi", "")];
    process.env.PATH = programs.map((file) => path.dirname(file)).join(":");
    expect(findOnPath("pulumi")).toBe(programs[1]);
  });

  test("reports no tool as ok before set-up, and writes nothing", () => {
    expect(new Set(toolReport(folder).map(({ status }) => status))).toEqual(new Set(["skip"]));
    expect(fs.readdirSync(folder)).toEqual([]);
  });
});

describe("the launcher", () => {
  function checkoutWith(programs) {
    const launcher = write("checkout/nestor", fs.readFileSync(path.join(packageRoot, "nestor")));
    write("checkout/package-lock.json", "{}");
    for (const [name, text] of Object.entries(programs)) write(`bin/${name}`, `#!/bin/sh\n${text}`);
    fs.mkdirSync(path.join(folder, "bin"), { recursive: true });
    for (const name of ["readlink", "mkdir"]) fs.symlinkSync(findOnPath(name), path.join(folder, "bin", name));
    return (...args) => execa(launcher, args, { env: { PATH: path.join(folder, "bin") }, reject: false });
  }

  test("names a missing Node.js", async () => {
    expect(await checkoutWith({})()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("Install Node.js") });
  });

  test("installs packages on first use only, and keeps stdout for the command", async () => {
    const npm = 'echo "npm $1"; mkdir node_modules; : > node_modules/.package-lock.json';
    const nestor = checkoutWith({ npm, node: 'echo "$4"' });
    expect(await nestor("a b")).toMatchObject({ stdout: "a b", stderr: expect.stringMatching(/^npm ci$/m) });
    expect(await nestor("a b")).toMatchObject({ stdout: "a b", stderr: "" });
  });

  test("stops when that fails", async () => {
    const outcome = await checkoutWith({ npm: "exit 1", node: "echo ran" })();
    expect(outcome).toMatchObject({ exitCode: 1, stdout: "", stderr: expect.stringContaining("npm ci failed") });
  });
});

describe("the TypeScript loader", () => {
  const node = async (...args) =>
    (await execa(process.execPath, ["-r", LOADER, ...args], { cwd: packageRoot, env: process.env })).stdout;

  test("follows an edit", async () => {
    expect(await node(write("a.ts", "console.log(1 as number)"))).toBe("1");
    expect(await node(write("a.ts", "console.log(2 as number)"))).toBe("2");
  });

  test("reports an error at its line in the source, from a cold and a warm cache", async () => {
    const source =
      "interface Gone {\n  a: 1;\n}\n\n// Gone too.\nexport const where = new Error().stack;\nconsole.log(where);";
    for (const name of ["a.ts", "a.ts", "b.ts"]) expect(await node(write(name, source))).toContain(`/${name}:6:`);
  });

  test("reads a topology alike with a cold, a warm, a damaged and an unwritable cache", async () => {
    const script =
      'JSON.stringify(require("./adapters/stack/topology-file.ts").readTopologyFile("topologies/banc.example.yaml"))';
    const cold = await node("-p", script);
    expect(JSON.parse(cold).topology.stack).toBe("banc");
    expect(await node("-p", script)).toBe(cold);
    const compiled = path.join(folder, "cache/nestor/compiled");
    for (const damage of [(content) => content.subarray(0, content.length >> 1), (content) => content.fill(0, 200)]) {
      for (const name of fs.readdirSync(compiled)) {
        const content = fs.readFileSync(path.join(compiled, name));
        if (content.length > 200) fs.writeFileSync(path.join(compiled, name), damage(content));
      }
      expect(await node("-p", script)).toBe(cold);
    }
    process.env.XDG_CACHE_HOME = write("a file", "");
    expect(await node("-p", script)).toBe(cold);
  });
});

test.each([
  ["model/cluster/a.ts", 'import "../../adapters/system/files";', true],
  ["model/cluster/a.ts", 'import "node:fs";', true],
  ["adapters/cluster/a.ts", 'void import("../../cli/main");', true],
  ["components/a.ts", 'export * from "../cli/main";', true],
  ["components/a.ts", 'import "../adapters/system/files";', false],
  ["adapters/toolchain/stand-ins.ts", 'void import("../../offline");', false],
  ["adapters/toolchain/stand-ins.ts", 'import "../../offline/go";', true],
  ["adapters/toolchain/stand-ins.ts", 'import "../upstream/mirror/pieces";', true],
  ["adapters/toolchain/pulumi.ts", 'void import("../../offline");', true],
  ["model/cluster/a.ts", 'import "../../offline/cilium";', true],
  ["components/a.ts", 'import "../offline";', true],
  ["cli/a.ts", 'import "../offline";', true],
  ["api/a.ts", 'import "../offline";', true],
  ["offline/a.ts", 'import "../adapters/system/files";', false],
  ["offline/a.ts", 'import "../tools/script";', true],
])("the lint rule on imports, for %s with %s", (filename, code, refused) => {
  const { Linter } = require("eslint");
  const rules = require("../../eslint.config.js").filter((config) => config.rules?.["no-restricted-syntax"]);
  expect(new Linter().verify(code, [{ files: ["**/*.ts"] }, ...rules], filename).length > 0).toBe(refused);
});

test("the engine and the provider that are built have the versions of their SDKs", () => {
  const read = (file) => fs.readFileSync(path.join(packageRoot, file), "utf8");
  expect(JSON.parse(read("package.json")).dependencies).toMatchObject({
    "@pulumi/pulumi": PULUMI_VERSION,
    "@pulumi/kubernetes": KUBERNETES_PROVIDER_VERSION,
  });
  expect(read("offline/go-modules/pulumi/go.mod")).toContain(`github.com/pulumi/pulumi/pkg/v3 v${PULUMI_VERSION} `);
});
