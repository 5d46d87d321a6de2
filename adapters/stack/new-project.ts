import fs from "node:fs";
import path from "node:path";
import { parseDocument } from "yaml";
import { messageOf, NestorError } from "../../model/common/errors";
import { name as PACKAGE } from "../../package.json";
import { writeAtomically } from "../system/files";
import { readText } from "../system/user-file";
import { packageRoot } from "../system/project";

const PROGRAM = `import { mountStack } from "${PACKAGE}";

// Phases of your own go in this list: see docs/library.md in the package.
export = mountStack({ phases: [] });
`;

const TSCONFIG = {
  compilerOptions: { target: "es2023", module: "nodenext", strict: true, skipLibCheck: true, noEmit: true },
  include: ["index.ts"],
};

/** State holds credentials, and a site's topology holds its real addresses. */
const IGNORED = [
  "node_modules",
  "/.tools/",
  "/.nestor/*",
  "!/.nestor/state/",
  "/.nestor/state/*",
  "!/.nestor/state/.keep",
  "/Pulumi.*.yaml",
  "/topologies/*.yaml",
  "/topologies/*.yml",
  "!/topologies/*.example.yaml",
];

const json = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;
const shipped = (file: string): string => fs.readFileSync(path.join(packageRoot, file), "utf8");
const exists = (file: string): boolean => fs.lstatSync(file, { throwIfNoEntry: false }) !== undefined;

function pulumiProject(): string {
  const project = parseDocument(shipped("Pulumi.yaml"));
  project.setIn(["runtime", "options", "nodeargs"], `--require ${PACKAGE}/register`);
  return project.toString();
}

function examples(): Record<string, string> {
  const names = fs
    .readdirSync(path.join(packageRoot, "topologies"))
    .filter((name) => /\.(example\.yaml|json)$/.test(name));
  return Object.fromEntries(names.map((name) => [`topologies/${name}`, shipped(`topologies/${name}`)]));
}

/** What the program loads from the project, and the project lacks: nestor was installed globally, or is a checkout. */
function packagesToLink(folder: string): Record<string, string> {
  const installedFrom = (from: string, name: string): boolean =>
    exists(path.join(from, "node_modules", name)) ||
    (from !== path.dirname(from) && installedFrom(path.dirname(from), name));
  const ours = { [PACKAGE]: packageRoot, "@pulumi/pulumi": path.dirname(require.resolve("@pulumi/pulumi")) };
  return Object.fromEntries(Object.entries(ours).filter(([name]) => !installedFrom(folder, name)));
}

function refuseEsModules(file: string): void {
  const text = fs.existsSync(file) ? readText(file) : "{}";
  let manifest: { type?: string } | null;
  try {
    manifest = JSON.parse(text);
  } catch (error) {
    throw new NestorError(`Cannot read ${file}: ${messageOf(error)}. Fix it and try again. Nothing was written.`);
  }
  if (manifest?.type !== "module") return;
  throw new NestorError(`${file} says "type": "module", and index.ts is CommonJS. Take that out. Nothing was written.`);
}

function ignoreFileFor(folder: string): string {
  const file = path.join(folder, ".gitignore");
  const own = fs.existsSync(file) ? readText(file).trimEnd().split(/\r?\n/) : [];
  return `${[...own, ...IGNORED.filter((line) => !own.includes(line))].join("\n")}\n`;
}

/** Makes `folder` a nestor project, keeping what it holds. Returns the files that it wrote. */
export function writeProject(folder: string): string[] {
  const notFolder = [folder, path.join(folder, "topologies")].find(
    (at) => exists(at) && !fs.statSync(at).isDirectory(),
  );
  if (notFolder) throw new NestorError(`${notFolder} is not a folder. Name another place. Nothing was written.`);
  const absent = (file: string): boolean => !exists(path.join(folder, file));
  const taken = ["Pulumi.yaml", "index.ts"].filter((file) => !absent(file));
  if (taken.length > 0) {
    throw new NestorError(`${folder} already has ${taken.join(" and ")}. Use another folder. Nothing was written.`);
  }
  refuseEsModules(path.join(folder, "package.json"));

  const links = Object.entries(packagesToLink(folder));
  const dependencies = Object.fromEntries(links.map(([name, target]) => [name, `file:${target}`]));
  const wanted = {
    "package.json": json({ private: true, dependencies }),
    "tsconfig.json": json(TSCONFIG),
    ".nestor/state/.keep": "",
    ...examples(),
    "index.ts": PROGRAM,
    "Pulumi.yaml": pulumiProject(),
  };
  const files = [
    [".gitignore", ignoreFileFor(folder)] as const,
    ...Object.entries(wanted).filter(([file]) => absent(file)),
  ];
  if (links.length > 0 && !absent("package.json")) {
    // npm would prune links that the file does not list.
    const own = JSON.parse(readText(path.join(folder, "package.json"))) as { dependencies?: object };
    files.push(["package.json", json({ ...own, dependencies: { ...dependencies, ...own.dependencies } })]);
  }
  for (const [name, target] of links) {
    fs.mkdirSync(path.dirname(path.join(folder, "node_modules", name)), { recursive: true });
    fs.symlinkSync(target, path.join(folder, "node_modules", name));
  }
  for (const [file, text] of files) writeAtomically(path.join(folder, file), text, 0o644);
  return files.map(([file]) => file);
}
