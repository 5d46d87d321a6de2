import fs from "node:fs";
import path from "node:path";
import { preProcessFile } from "typescript";

const ROOT = path.join(__dirname, "../..");

/** Each import, type-only ones too, as an edge between two entries of the folder where the paths part. */
function edgesIn(top: string) {
  const edges = new Map<string, string[]>();
  const files = fs.readdirSync(path.join(ROOT, top), { recursive: true, encoding: "utf8" });
  for (const file of files.filter((name) => name.endsWith(".ts"))) {
    const { importedFiles } = preProcessFile(fs.readFileSync(path.join(ROOT, top, file), "utf8"));
    for (const { fileName } of importedFiles.filter(({ fileName }) => fileName.startsWith("."))) {
      const name = path.join(path.dirname(file), fileName);
      const [from, to] = [file, files.includes(`${name}.ts`) ? `${name}.ts` : `${name}/index.ts`].map((one) =>
        one.split("/"),
      );
      const depth = from.findIndex((part, index) => part !== to[index]) + 1;
      const [own, other] = [from, to].map((parts) => parts.slice(0, depth).join("/"));
      edges.set(own, [...(edges.get(own) ?? []), other]);
    }
  }
  return edges;
}

test.each(["adapters", "model"])("%s has no import circle, between files or between folders", (top) => {
  const edges = edgesIn(top);
  const circles: string[] = [];
  const finished = new Set<string>();
  const visit = (entry: string, trail: string[]) => {
    if (trail.includes(entry)) return circles.push([...trail.slice(trail.indexOf(entry)), entry].join(" -> "));
    if (!finished.has(entry)) for (const next of edges.get(entry) ?? []) visit(next, [...trail, entry]);
    finished.add(entry);
  };
  for (const entry of edges.keys()) visit(entry, []);
  expect(edges.size).toBeGreaterThan(20);
  expect(circles).toEqual([]);
});

test.each([
  ["adapters/kube/a.ts", 'import "../system/files";', false],
  ["adapters/kube/a.ts", 'import "../../model/cluster/state";', false],
  ["adapters/kube/a.ts", 'import "../cluster/session";', true],
  ["model/topology/pictures/a.ts", 'import "../../phase";', true],
  ["model/loose.ts", "export {};", true],
])("the lint rule on rooms, for %s with %s", (filename, code, refused) => {
  const { Linter } = require("eslint");
  const rules = require("../../eslint.config.js").filter((config) => config.rules?.["no-restricted-syntax"]);
  expect(new Linter().verify(code, [{ files: ["**/*.ts"] }, ...rules], filename).length > 0).toBe(refused);
});
