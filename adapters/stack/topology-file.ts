import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../model/common/errors";
import { suggest } from "../../model/common/suggestion";
import { MAX_FILE_BYTES } from "../../model/topology-file/document";
import { parseTopology, type ParsedTopology } from "../../model/topology-file/parse";
import { isStackName, isTopologyFileName, requireStackName, stackNameOf } from "../../model/topology-file/stack-name";
import { operatorHome } from "../system/project";
import { fileError, readText, shownPath } from "../system/user-file";

export { shownPath };

/** A site's own file comes before the example. */
const SUFFIXES = [".yaml", ".yml", ".example.yaml", ".example.yml"];

export function topologiesFolder(root: string): string {
  return path.join(root, "topologies");
}

export function stackNames(root: string): string[] {
  const folder = topologiesFolder(root);
  const files = fs.existsSync(folder) ? fs.readdirSync(folder).filter(isTopologyFileName) : [];
  return [...new Set(files.map(stackNameOf))].filter(isStackName).sort();
}

export function findTopologyFile(name: string, root: string): string {
  requireStackName(name);
  // A dangling link counts as there: falling back on the example would silently change what the stack is.
  const file = SUFFIXES.map((suffix) => path.join(topologiesFolder(root), name + suffix)).find((candidate) =>
    fs.lstatSync(candidate, { throwIfNoEntry: false }),
  );
  if (file) return file;
  if (!fs.existsSync(topologiesFolder(root))) {
    throw new NestorError(`${root} has no topologies/. Go to your project, or start one with \`nestor init\`.`);
  }
  const known = stackNames(root);
  const hint = known.length > 0 ? `${suggest(name, known)} ` : "";
  throw new NestorError(`there is no topologies/${name}.yaml. ${hint}\`nestor stack new ${name}\` writes one.`);
}

/** Judges `text` as if `file` held it. */
export function parseTopologyAt(file: string, text: string): ParsedTopology {
  return parseTopology(text, { stack: stackNameOf(path.basename(file)), file: shownPath(file), home: operatorHome() });
}

export function readTopologyFile(file: string): ParsedTopology {
  if (!fs.existsSync(file)) throw fileError(file, "there is no such file. `nestor stack ls` lists the topologies.");
  return parseTopologyAt(file, readText(file, MAX_FILE_BYTES));
}
