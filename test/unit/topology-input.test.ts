import fc from "fast-check";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { findTopologyFile, readTopologyFile } from "../../adapters/stack/topology-file";
import { parseTopology } from "../../model/topology-file/parse";
import { TopologyError } from "../../model/topology-file/problem";

const GIB = 1024 ** 3;
const NODE = "nodes:\n  - name: cp1\n    roles: [control]\n";
const load = (text: string) => parseTopology(text, { stack: "t", file: "t.yaml", home: "/home/$&me" }).topology;

describe("as people type it", () => {
  test.each([
    ["a BOM and CRLF", `\uFEFF${NODE.replaceAll("\n", "\r\n")}`],
    ["bare CR", NODE.replaceAll("\n", "\r")],
    ["no-break spaces", NODE.replaceAll(" ", "\u00A0")],
    ["document markers", `---\n${NODE}...\n---\n`],
    [
      "empty keys",
      `${NODE}    ssh:\nlayers:\nnetwork:\n  pod_cidr:\nkubeconfig: ""\ncharts:\n  loki:\nreplicas:\n  portal:\n`,
    ],
    ["a bare role, capitalised", "nodes:\n- {name: cp1, roles: Control}"],
    ["JSON", JSON.stringify({ nodes: [{ name: "cp1", roles: ["control"] }] }, null, "\t")],
  ])("%s", (_, text) => expect(load(text)).toEqual(load(NODE)));

  test.each([
    ["yes", true],
    ["On", true],
    ['"true"', true],
    ["no", false],
    ["OFF", false],
    ['"false"', false],
  ])("%s is %s", (word, value) => {
    expect(load(`${NODE}target_kind: bench\ndisposable: ${word}`).disposable).toBe(value);
  });

  test.each([
    ["1.30", "internet", "1.30.14"],
    ["1.30", "bundle", "1.30.3"],
    ["v1.33", "bundle", "1.33.4"],
    ["1.33.10", "internet", "1.33.10"],
    ["1.36", "internet", "1.36.3"],
    ["1.37", "bundle", "1.37.2"],
    ["", "internet", "1.35.4"],
    ["", "bundle", "1.34.3"],
  ])("version %s from %s is %s", (version, supply, full) => {
    expect(load(`${NODE}machines: {supply: ${supply}}\nkubernetes:\n  version: ${version}`).kubernetesVersion).toBe(
      full,
    );
  });

  test("names that look like other types stay as typed", () => {
    const { nodes } = load(
      "nodes: [{name: 007, roles: control}, {name: no, roles: worker}, {name: 1e3, roles: worker}]",
    );
    expect(nodes.map(({ name }) => name)).toEqual(["007", "no", "1e3"]);
  });

  test("own keys win over merged ones, and the first merge over the next", () => {
    const { nodes } = load(`
x-small: &small {roles: [worker], resources: {cpus: 2, memory: 1.5 GB}}
x-remote: &remote {roles: [storage], ssh: {port: "2222"}}
ssh: {user: debian, port: 22, key: ~/.ssh/key}
nodes:
  - {name: a, roles: [control], <<: *small}
  - {<<: [*small, *remote], name: b}`);
    expect(nodes.map(({ roles }) => roles)).toEqual([["control"], ["worker"]]);
    expect(nodes[1]).toMatchObject({
      resources: { cpus: 2, memoryBytes: 1.5 * GIB, diskBytes: 40 * GIB },
      ssh: { user: "debian", port: 2222, key: "/home/$&me/.ssh/key" },
    });
  });

  test("chart values keep their types", () => {
    const { chartValues } = load(`${NODE}charts:\n  loki: {a: 2, b: "2", c: yes, d: "yes", e: null, f: [1.5, " x "]}`);
    expect(chartValues).toEqual({ loki: { a: 2, b: "2", c: true, d: "yes", e: null, f: [1.5, " x "] } });
  });

  test("in chart values, a mode is octal and an image tag is text", () => {
    const { chartValues } = load(`${NODE}charts:\n  loki: {mode: 0644, tag: 1.30, ratio: 0.50}`);
    expect(chartValues).toEqual({ loki: { mode: 0o644, tag: "1.30", ratio: 0.5 } });
  });

  test("a thousand nodes may share one anchor", () => {
    const workers = Array.from({ length: 999 }, (_, at) => `  - {name: n${at}, <<: *worker}\n`).join("");
    expect(load(`x-w: &worker {roles: [worker], disks: [vdb, vdc]}\n${NODE}${workers}`).nodes).toHaveLength(1000);
  });

  test("any damage to a file gives a topology or located problems, never a crash", () => {
    const sample = fs.readFileSync(path.join(__dirname, "../../topologies/dirqual.example.yaml"), "utf8");
    const scraps = fc.constantFrom(
      ...": \n\t-[]{}&*#'\"~!|>?,%@0",
      "<<: ",
      "&a ",
      "*a",
      "__proto__: ",
      "null",
      "---\n",
    );
    const damage = fc.array(fc.tuple(fc.nat(sample.length), fc.nat(30), scraps), { minLength: 1, maxLength: 3 });
    fc.assert(
      fc.property(damage, (cuts) => {
        try {
          const text = cuts.reduce(
            (cut, [at, length, scrap]) => cut.slice(0, at) + scrap + cut.slice(at + length),
            sample,
          );
          expect(load(text).nodes.length).toBeGreaterThan(0);
        } catch (error) {
          if (!(error instanceof TopologyError)) throw error;
          for (const problem of error.problems) expect(problem).toMatch(/^t\.yaml:\d+: .*\.?$/);
        }
      }),
      { seed: 3, numRuns: 200 },
    );
  });
});

describe("on disk", () => {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-input-"));
  const write = (name: string, content: string | Buffer) => {
    const file = path.join(root, "topologies", name);
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, content);
    return file;
  };
  afterAll(() => fs.rmSync(root, { recursive: true }));

  const text = `# bâti\n${NODE}kubeconfig: /clés/config\n`;
  test.each([
    ["UTF-16LE", Buffer.from(`\uFEFF${text}`, "utf16le")],
    ["UTF-16BE", Buffer.from(`\uFEFF${text}`, "utf16le").swap16()],
  ])("%s", (_, bytes) => expect(readTopologyFile(write("saved.yaml", bytes)).topology.kubeconfig).toBe("/clés/config"));

  test.each(["utf16le", "latin1"] as const)("%s with no mark is refused", (encoding) => {
    const file = write("saved.yaml", Buffer.from(text, encoding));
    expect(() => readTopologyFile(file)).toThrow(/saved\.yaml: .*Save it as UTF-8/);
  });

  test("the limit is 1 MiB exactly", () => {
    const padded = (bytes: number) => write("big.yaml", `${NODE}#`.padEnd(bytes, "x"));
    expect(readTopologyFile(padded(1024 * 1024)).topology.stack).toBe("big");
    expect(() => readTopologyFile(padded(1024 * 1024 + 1))).toThrow(/big\.yaml: .*1 MiB/);
  });

  test("a site's file hides the example, even as a dangling link", () => {
    const example = write("site.example.yaml", NODE);
    expect(findTopologyFile("site", root)).toBe(example);
    fs.symlinkSync("gone", path.join(root, "topologies/site.yaml"));
    expect(() => readTopologyFile(findTopologyFile("site", root))).toThrow(/site\.yaml: there is no such file/);
    expect(() => findTopologyFile("stie", root)).toThrow("Did you mean site?");
  });

  test.each(["", "../site", "a/b", "site.yaml", "site.example", "-s"])("%j names no stack", (name) => {
    expect(() => findTopologyFile(name, root)).toThrow("can't name a stack");
  });
});
