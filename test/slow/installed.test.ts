import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { cacheRoot, packageRoot } from "../../adapters/system/project";
import { sandboxText } from "../support/day-two";
import { install, INSTALL_KINDS } from "../support/install";
import { exits, succeeds } from "../support/project";

jest.setTimeout(900_000);

const SANDBOX_PHASES = ["machines", "bootstrap", "storage-simple", "metrics-server", "registry", "portal"];
const all = (phases, action) => Object.fromEntries(phases.map((name) => [name, action]));
const documented = /```ts\n(.*?)```/s.exec(fs.readFileSync(path.join(packageRoot, "docs/library.md"), "utf8"))![1];

describe.each(INSTALL_KINDS)("installed from %s", (kind) => {
  let scratch, root;
  const start = (program, args) =>
    execa(program, args, {
      cwd: root,
      reject: false,
      all: true,
      env: { HOME: scratch, XDG_CACHE_HOME: path.dirname(cacheRoot()), KUBECONFIG: undefined, NO_COLOR: "1" },
    });
  const nestor = (...args) => start(path.join(root, "node_modules/.bin/nestor"), args);
  const typeCheck = () => start(process.execPath, [require.resolve("typescript/bin/tsc")]);
  const write = (file, text) => fs.writeFileSync(path.join(root, file), text);
  const previewed = async (stack) => {
    const { phases } = JSON.parse((await succeeds(nestor("preview", "-s", stack, "--json"))).stdout);
    return Object.fromEntries(phases.map(({ name, action }) => [name, action]));
  };

  beforeAll(async () => {
    scratch = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-installed-"));
    root = await install(kind, scratch, { offline: true });
    await succeeds(nestor("init"));
  });

  afterAll(() => fs.rmSync(scratch, { recursive: true, force: true }));

  test("previews the sandbox after init", async () => {
    expect(await previewed("sandbox")).toEqual(all(SANDBOX_PHASES, "mount"));
  });

  test("gives a plain script the topology and its sequence", async () => {
    const script = `const n = require("@nestor-planner/nestor"); n.sequenceOf(n.loadTopology("dirqual").topology)[0]`;
    expect((await succeeds(start(process.execPath, ["-p", script]))).stdout).toBe("bootstrap");
  });

  test("is compiled, and importing it changes nothing global", async () => {
    const script = `const Module = require("node:module");
      require("zod"); // It keeps its own registry on globalThis.
      const look = () => JSON.stringify([Object.entries(Module._extensions).map(String), Reflect.ownKeys(globalThis).map(String),
        process.eventNames().map((name) => [String(name), process.listenerCount(name)]), process.sourceMapsEnabled, process.env]);
      const before = look();
      require("@nestor-planner/nestor").loadTopology("dirqual");
      JSON.stringify([JSON.parse(before), JSON.parse(look()), Object.keys(require.cache).filter((file) => file.endsWith(".ts"))])`;
    const [before, after, sources] = JSON.parse((await succeeds(start(process.execPath, ["-p", script]))).stdout);
    expect([after, sources]).toEqual([before, []]);
  });

  test("previews the documented phase, whose types are checked", async () => {
    write("index.ts", documented.replace('kind: "field"', 'kind: "filed"'));
    expect((await exits(2, typeCheck())).stdout).toMatch(/^index\.ts.*filed/s);
    write("index.ts", documented);
    await succeeds(typeCheck());
    expect(await previewed("sandbox")).toMatchObject({ team: "mount" });
  });

  describe("on a cluster", () => {
    afterAll(() => nestor("destroy", "-s", "sandbox", "--yes"));

    test("mounts the sandbox, changes nothing once its folder has moved, and rolls the user's phase back", async () => {
      write("index.ts", documented);
      // Both installs hold the same files, so one of them mounts the whole example.
      const isWhole = kind === "tarball";
      if (!isWhole) write("topologies/sandbox.yaml", sandboxText(["cp1"], { layers: [] }));
      await succeeds(nestor("up", "-s", "sandbox", "--yes"));
      await succeeds(nestor("kubectl", "-s", "sandbox", "get", "secret", "token", "-n", "team"));
      const nodes = await succeeds(nestor("kubectl", "-s", "sandbox", "get", "nodes", "-o", "name"));
      expect(nodes.stdout.split("\n")).toEqual(isWhole ? ["node/cp1", "node/node1", "node/node2"] : ["node/cp1"]);

      const moved = path.join(scratch, "moved", "some where else");
      fs.mkdirSync(path.dirname(moved));
      fs.renameSync(root, moved);
      root = moved;
      const mounted = isWhole ? SANDBOX_PHASES : ["machines", "bootstrap"];
      expect(await previewed("sandbox")).toEqual(all([...mounted, "team"], "none"));

      expect((await exits(2, nestor("rollback", "bootstrap", "-s", "sandbox", "--yes"))).all).toContain("team");
      await succeeds(nestor("rollback", "team", "-s", "sandbox", "--yes"));
      expect((await exits(1, nestor("kubectl", "-s", "sandbox", "get", "namespace", "team"))).all).toContain(
        "NotFound",
      );
      await succeeds(nestor("destroy", "-s", "sandbox", "--yes"));
    });
  });
});
