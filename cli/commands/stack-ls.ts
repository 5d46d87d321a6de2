import { projectRoot } from "../../adapters/system/project";
import { selectedStack } from "../../adapters/stack";
import { findTopologyFile, readTopologyFile, shownPath, stackNames } from "../../adapters/stack/topology-file";
import { NestorError } from "../../model/common/errors";
import { sequenceOf } from "../../model/phase/sequence";
import type { CommandRunner } from "../command";
import { columns } from "../text";

interface Entry {
  readonly name: string;
  readonly selected: boolean;
  readonly file: string;
  readonly kind?: string;
  readonly driver?: string;
  readonly backend?: string;
  readonly nodes?: number;
  readonly sequence?: readonly string[];
  readonly error?: string;
}

function entryOf(name: string, root: string): Entry {
  const file = findTopologyFile(name, root);
  const entry = { name, selected: name === selectedStack(root), file: shownPath(file) };
  try {
    const { topology } = readTopologyFile(file);
    const { kind, driver, storage, nodes } = topology;
    return { ...entry, kind, driver, backend: storage.backend, nodes: nodes.length, sequence: sequenceOf(topology) };
  } catch (error) {
    if (error instanceof NestorError) return { ...entry, error: error.message };
    throw error;
  }
}

function table(entries: readonly Entry[]): string {
  if (entries.length === 0) return "There is no topology yet. `nestor stack new NAME` writes one.";
  const rows = entries.map(({ name, selected, kind = "invalid", driver, nodes, backend, sequence, file }) =>
    [`${selected ? "*" : " "} ${name}`, kind, driver, nodes, backend, sequence?.length, file].map(
      (cell) => `${cell ?? ""}`,
    ),
  );
  const errors = entries.flatMap(({ error }) => error?.split("\n", 1) ?? []);
  return [columns(["  STACK", "KIND", "DRIVER", "NODES", "BACKEND", "PHASES", "FILE"], rows), ...errors].join("\n");
}

export const run: CommandRunner = async ({ report }) => {
  const root = projectRoot();
  const stacks = stackNames(root).map((name) => entryOf(name, root));
  report({ stacks }, () => table(stacks));
};
