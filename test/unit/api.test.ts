import { transformSync } from "esbuild";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import * as api from "../../api";

const example = (name) => path.join(packageRoot, "topologies", `${name}.example.yaml`);

describe("loadTopologyFile", () => {
  let folder;
  const load = (text) => {
    fs.writeFileSync(path.join(folder, "lab.yaml"), text);
    return api.loadTopologyFile(path.join(folder, "lab.yaml"));
  };
  const BENCH = "target_kind: bench\nnodes: [{ name: cp1, roles: [control, worker] }]\n";

  beforeEach(() => (folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor api "))));
  afterEach(() => fs.rmSync(folder, { recursive: true }));

  test("reads a file outside any project, with its defaults and warnings", () => {
    const { topology, warnings } = load(`${BENCH}layers: [registry]\nexposition: { mode: gateway }\n`);
    expect(topology).toMatchObject({ stack: "lab", kind: "bench", driver: "lima" });
    expect(warnings).toEqual([expect.stringContaining("gateway")]);
    expect(api.sequenceOf(topology)).toEqual(["machines", "bootstrap", "storage-simple", "registry"]);
    expect(api.needsOf(topology).registry).toEqual(["storage-simple"]);
  });

  test("throws one NestorError with every problem", () => {
    const faulty = () => load(`${BENCH}layer: []\ndisposible: true\n`);
    expect(faulty).toThrow(api.NestorError);
    expect(faulty).toThrow(/layers.*disposable/s);
  });

  test("names a file that is missing", () => {
    expect(() => api.loadTopologyFile(path.join(folder, "gone.yaml"))).toThrow(/gone\.yaml: there is no such file/);
  });
});

// A user's phase joins every stack, so one need that an example lacks breaks all its previews.
test.each(["banc", "dirqual", "ha-3cp", "sandbox"])("the documented phase needs only what %s mounts", (name) => {
  const source = /```ts\n(.*?)```/s.exec(fs.readFileSync(path.join(packageRoot, "docs/library.md"), "utf8"))![1];
  const mountStack = jest.fn();
  const { code } = transformSync(source, { loader: "ts", format: "cjs" });
  new Function("require", "module", code)(() => ({ ...api, mountStack }), {});
  const [{ needs }] = mountStack.mock.calls[0][0].phases;
  expect(api.sequenceOf(api.loadTopologyFile(example(name)).topology)).toEqual(expect.arrayContaining(needs));
});
