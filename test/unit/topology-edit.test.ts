import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { rewriteOf } from "../../adapters/stack/topology-rewrite";
import { applyEdits } from "../../model/topology-file/edit";

const set = (key: string, value: unknown) => ({ path: key.split("."), update: () => value });

test.each([
  ["a value", "a:   # why\n    b: 1    # one\nc: 2\n", set("a.b", 3), "a:   # why\n    b: 3    # one\nc: 2\n"],
  [
    "a new key",
    "a:\n    b: 1 # one\n\n# next\nc: 2\n",
    set("a.d", 3),
    "a:\n    b: 1 # one\n    d: 3\n\n# next\nc: 2\n",
  ],
  ["a new section", "c: 2", set("a.b", 3), "c: 2\na:\n  b: 3\n"],
  ["an empty key", "a: # none yet\nc: 2\n", set("a.b", 3), "a: {b: 3} # none yet\nc: 2\n"],
  ["a flow list", "l: [x, y]  # two\n", set("l", ["x", "z"]), "l: [x, z]  # two\n"],
  [
    "a block list",
    "l:\n# first\n- x   # kept\n- y # dropped\n\nc: 2\n",
    set("l", ["x", "z"]),
    "l:\n# first\n- x   # kept\n- z\n\nc: 2\n",
  ],
  ["a flow mapping", "# top\na: {b: 1} # why\nv: 1.30\n", set("a.d", 3), "# top\na: {b: 1, d: 3} # why\nv: 1.30\n"],
  [
    "a list with comments in brackets",
    "l: [\n  x, # kept\n  y\n]\n",
    set("l", ["x", "z"]),
    expect.stringMatching(/x, # kept\s+z/),
  ],
  ["an alias", "x: &x {b: 1}\na: *x\n", set("a.b", 3), "x: &x {b: 1}\na:\n  b: 3\n"],
  ["Windows text", "\uFEFFa: 1\r\n", set("b", 2), "\uFEFFa: 1\r\nb: 2\r\n"],
])("editing %s leaves the rest alone", (_, before, edit, after) => expect(applyEdits(before, [edit])).toEqual(after));

test("an entry goes after the last one, merges and all", () => {
  const before = "nodes:\n  - &n\n    name: a\n    roles: [control] # first\n  - <<: *n\n    name: b\n# end\n";
  const add = {
    path: ["nodes"],
    update: (nodes: unknown) => [...(nodes as object[]), { name: "c", roles: ["worker"] }],
  };
  expect(applyEdits(before, [add])).toBe(before.replace("# end", "  - name: c\n    roles: [worker]\n# end"));
});

test("a value that another key shares is not changed", () => {
  expect(() => applyEdits("a: &n 1\nb: *n\n", [set("a", 2)])).toThrow("other keys share it");
});

describe("a file", () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-edit-"));
  const text = "\uFEFF# bâti\nnodes: [{name: a, roles: control}]\n";
  const written = (name: string, encoding: BufferEncoding = "utf8") => {
    fs.writeFileSync(path.join(folder, name), text, { encoding, mode: 0o640 });
    return path.join(folder, name);
  };
  afterAll(() => fs.rmSync(folder, { recursive: true }));

  test("keeps its encoding and mode", () => {
    const file = written("wide.yaml", "utf16le");
    rewriteOf(file, [set("replicas.portal", 2)]).write();
    expect(fs.readFileSync(file, "utf16le")).toBe(`${text}replicas:\n  portal: 2\n`);
    expect(fs.statSync(file).mode & 0o777).toBe(0o640);
  });

  test("is copied if it is an example", () => {
    const example = written("lab.example.yaml");
    rewriteOf(example, [set("replicas.portal", 2)]).write();
    expect(fs.readFileSync(example, "utf8")).toBe(text);
    expect(fs.readFileSync(path.join(folder, "lab.yaml"), "utf8")).toContain("portal: 2");
  });

  test("is not made invalid, and not written over a newer edit", () => {
    const file = written("site.yaml");
    expect(() => rewriteOf(file, [set("storage.backend", "ceph")])).toThrow(/nothing was written:\n.*three storage/);
    const rewrite = rewriteOf(file, [set("replicas.portal", 2)]);
    fs.appendFileSync(file, "# mine\n");
    expect(() => rewrite.write()).toThrow("changed meanwhile");
    expect(fs.readFileSync(file, "utf8")).toBe(`${text}# mine\n`);
  });
});
