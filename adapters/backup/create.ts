import fs from "node:fs";
import path from "node:path";
import { namesOf } from "../../model/cluster/hosts";
import { NestorError } from "../../model/common/errors";
import { controlNodes } from "../../model/topology/nodes";
import type { Work } from "../cluster/session";
import type { Engine } from "../engine/engine";
import type { Deployment } from "../engine/state";
import { requireRecord } from "../stack/identity-record";
import { stackFiles, type StackFiles } from "../stack/shared-files";
import type { Stack } from "../stack";
import { attempt, describeFailure } from "../system/process";
import { toolPath } from "../system/project";
import { backupsOf, type Repository } from "./repository";
import { scriptTexts, TAKE_SCRIPT, wayTo } from "./scripts";

/** What a backup holds of the operator's side. */
export interface StackPart {
  readonly format: 1;
  readonly files: StackFiles;
  /** With its secrets in clear. */
  readonly state: Deployment;
}

export async function stackPartOf(stack: Stack, engine: Engine): Promise<StackPart> {
  return { format: 1, files: stackFiles(stack), state: await engine.exportPlainState() };
}

/** Returns the backup's id. */
export async function createBackup(work: Work, repository: Repository, part: StackPart): Promise<string> {
  const { stack, progress } = work;
  const bound = Object.keys(requireRecord(stack).hosts);
  const settings = {
    restic: repository.command,
    env: {},
    nodes: Object.fromEntries(await Promise.all(bound.map(async (node) => [node, await wayTo(stack, node)]))),
    controls: namesOf(controlNodes(stack.topology)).filter((node) => bound.includes(node)),
    snapshotScript: scriptTexts().snapshot,
    stack: part,
    keep: backupsOf(stack).keep,
  };
  // Ansible's, so that this machine needs none of its own.
  const python = path.join(path.dirname(fs.realpathSync(toolPath("ansible", stack.root))), "python");
  let failing = false;
  const outcome = await attempt(python, ["-I", TAKE_SCRIPT], {
    env: repository.env,
    input: JSON.stringify(settings),
    onOutput(text, stream) {
      failing ||= text.startsWith("No backup");
      if (stream === "stderr" && !failing) progress(text.trimEnd());
    },
  });
  if (outcome.exitCode === 0) return outcome.stdout.trim();
  throw new NestorError(
    /^No backup[^]*/m.exec(outcome.stderr)?.[0] ?? `No backup was made: ${describeFailure(outcome)}`,
  );
}
