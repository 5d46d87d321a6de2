// A project's .tools folder: links to the tools, and a receipt for each that lets the next run skip it.
import fs from "node:fs";
import path from "node:path";
import { digestOf } from "../../model/common/digest";
import { readIfPresent, writeAtomically } from "../system/files";
import { packageRoot, toolsFolder } from "../system/project";
import { isExecutable } from "./search-path";
import type { Installation, Tool } from "./catalogue";

interface Receipt {
  readonly format: 1;
  readonly key: string;
  readonly origin: string;
  readonly places: readonly string[];
  /** In milliseconds since 1970. Early receipts have none. */
  readonly madeAt?: number;
}

/** With links resolved, as relative links are followed from the real place. */
function homeOf(root: string): string {
  const bin = toolsFolder(root);
  return path.dirname(fs.existsSync(bin) ? fs.realpathSync(bin) : bin);
}

/** What is inside the project is named relatively, so that the project can move. */
function portable(target: string, from: string, home: string): string {
  return path.relative(path.dirname(home), target).split(path.sep)[0] === ".." ? target : path.relative(from, target);
}

function keyOf(tool: Tool, home: string): string {
  return digestOf([tool.pins(), portable(packageRoot, home, home)], 12);
}

function receiptFile(name: string, home: string): string {
  return path.join(home, "receipts", `${name}.json`);
}

/** What was last linked, whatever its pins. */
export function lastReceipt(name: string, root: string): Receipt | undefined {
  const text = readIfPresent(receiptFile(name, homeOf(root)));
  try {
    return JSON.parse(text ?? "") as Receipt;
  } catch {
    // With no receipt, or a damaged one, the tool is linked again.
    return undefined;
  }
}

/** `undefined` unless the tool is at its pins and all its links still lead somewhere. */
export function receiptOf(name: string, tool: Tool, root: string): Receipt | undefined {
  const home = homeOf(root);
  const receipt = lastReceipt(name, root);
  if (receipt?.key !== keyOf(tool, home)) return undefined;
  return receipt.places.every((place) => isExecutable(path.join(home, place))) ? receipt : undefined;
}

/** A running program never finds the file missing. */
function replace(file: string, make: (draft: string) => void): void {
  const draft = `${file}.${process.pid}.tmp`;
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.rmSync(draft, { force: true });
  make(draft);
  fs.renameSync(draft, file);
}

export function link(
  name: string,
  tool: Tool,
  { origin, links, copies = {}, retired = [] }: Installation,
  root: string,
): void {
  fs.mkdirSync(toolsFolder(root), { recursive: true });
  const home = homeOf(root);
  for (const [place, target] of Object.entries(links)) {
    const file = path.join(home, place);
    replace(file, (draft) => fs.symlinkSync(portable(target, path.dirname(file), home), draft));
  }
  for (const [place, source] of Object.entries(copies)) {
    replace(path.join(home, place), (draft) => fs.writeFileSync(draft, fs.readFileSync(source), { mode: 0o755 }));
  }
  for (const place of retired) fs.rmSync(path.join(home, place), { recursive: true, force: true });
  const places = Object.keys({ ...links, ...copies });
  const receipt: Receipt = { format: 1, key: keyOf(tool, home), origin, places, madeAt: Date.now() };
  writeAtomically(receiptFile(name, home), JSON.stringify(receipt), 0o644);
}
