import { MAX_FILE_BYTES, readSource, type Source } from "./document";
import { overlap, showPath, TopologyError, type Problem } from "./problem";
import { resolveTopology } from "./resolve";
import { brokenRules } from "./rules";
import { checkShape } from "./shape";
import type { Topology } from "../topology/types";
import { warningsOf } from "./warnings";

export interface Origin {
  readonly stack: string;
  /** As messages should name it. */
  readonly file: string;
  /** What `~` stands for. */
  readonly home: string;
}

export interface ParsedTopology {
  readonly topology: Topology;
  readonly warnings: readonly string[];
}

/** Past this many faulty values, what is left of a file is not worth judging. */
const MOST_FAULTS_TO_JUDGE = 200;

export function refuseOversized(bytes: number, file: string): void {
  if (bytes <= MAX_FILE_BYTES) return;
  throw new TopologyError([`${file}: the file is over the limit of 1 MiB. Is it a topology? Anchors can shorten one.`]);
}

function located(problems: readonly Problem[], source: Source, file: string): string[] {
  const lines = problems.map(({ path, message }) => ({
    line: source.lineOf(path),
    message: path.length > 0 ? `${showPath(path)}: ${message}` : message,
  }));
  return [...source.faults, ...lines]
    .sort((a, b) => a.line - b.line)
    .map(({ line, message }) => `${file}:${line}: ${message}`);
}

/** Leaves out what only follows from a value that is already reported. */
function independent(problems: readonly Problem[], faults: readonly Problem[]): Problem[] {
  if (faults.length > MOST_FAULTS_TO_JUDGE) return [];
  const faulty = faults.flatMap(({ path, given = [] }) => [path, ...given]);
  return problems.filter(({ path, given = [] }) => ![path, ...given].some((a) => faulty.some((b) => overlap(a, b))));
}

/** Throws a `TopologyError` that holds every problem, each with its file and line. */
export function parseTopology(text: string, origin: Origin): ParsedTopology {
  refuseOversized(Buffer.byteLength(text), origin.file);
  const source = readSource(text, origin.file);
  const { file, problems: faults } = checkShape(source.data);
  const topology = resolveTopology(file, origin.stack, origin.home);
  const problems = located([...faults, ...independent(brokenRules(file, topology), faults)], source, origin.file);
  if (problems.length > 0) throw new TopologyError(problems);
  return { topology, warnings: located(warningsOf(file, topology), source, origin.file) };
}
