import fs from "node:fs";
import { homedir } from "node:os";
import path from "node:path";
import { messageOf, NestorError } from "../../model/common/errors";
import { suggest } from "../../model/common/suggestion";
import { MAX_FILE_BYTES } from "../../model/topology-file/document";
import { parseTopology, refuseOversized, type ParsedTopology } from "../../model/topology-file/parse";
import { isStackName, isTopologyFileName, requireStackName, stackNameOf } from "../../model/topology-file/stack-name";
import { encodingOf } from "../system/text-encoding";

/** A site's own file comes before the example. */
const SUFFIXES = [".yaml", ".yml", ".example.yaml", ".example.yml"];

const READ_FAULTS: Readonly<Record<string, string>> = {
  ENOENT: "there is no such file. `nestor stack ls` lists the topologies.",
  EISDIR: "this is a folder. Name a topology file.",
  EACCES: "you may not read it. Check its owner and mode.",
};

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

/** Relative to the current folder, if it is inside it. */
export function shownPath(file: string): string {
  const relative = path.relative(process.cwd(), file);
  return relative === "" || relative.startsWith("..") ? file : relative;
}

/** Stops just past the limit, since a pipe has no size to ask for. */
function readBounded(file: string): Buffer {
  const buffer = Buffer.allocUnsafe(MAX_FILE_BYTES + 1);
  let descriptor: number | undefined;
  try {
    descriptor = fs.openSync(file, "r");
    let length = 0;
    for (let read = -1; read !== 0; length += read) read = fs.readSync(descriptor, buffer.subarray(length));
    return buffer.subarray(0, length);
  } catch (error) {
    const fault = READ_FAULTS[(error as NodeJS.ErrnoException).code ?? ""] ?? messageOf(error);
    throw new NestorError(`${shownPath(file)}: ${fault}`);
  } finally {
    if (descriptor !== undefined) fs.closeSync(descriptor);
  }
}

/** Judges `text` as if `file` held it. */
export function parseTopologyAt(file: string, text: string): ParsedTopology {
  return parseTopology(text, { stack: stackNameOf(path.basename(file)), file: shownPath(file), home: homedir() });
}

export function readTopologyFile(file: string): ParsedTopology {
  const bytes = readBounded(file);
  refuseOversized(bytes.length, shownPath(file));
  return parseTopologyAt(file, encodingOf(bytes).decode(bytes));
}
