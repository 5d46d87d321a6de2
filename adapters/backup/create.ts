import fs from "node:fs";
import path from "node:path";
import { namesOf } from "../../model/cluster/hosts";
import { NestorError } from "../../model/common/errors";
import { controlNodes } from "../../model/topology/nodes";
import { PAUSE_IMAGE } from "../../model/upstream/images/cluster";
import type { Work } from "../cluster/session";
import { requireRecord } from "../stack/identity-record";
import { attempt, describeFailure } from "../system/process";
import { toolPath } from "../system/project";
import { backupsOf, type Repository } from "./repository";
import { snapshotScript, TAKE_SCRIPT, wayTo } from "./scripts";
import type { StackPart } from "./stack-part";

const FAILURE = /^No (whole )?backup[^]*/m;

/** Returns the backup's id. */
export async function createBackup(work: Work, repository: Repository, part: StackPart): Promise<string> {
  const { stack, progress } = work;
  const bound = Object.keys(requireRecord(stack).hosts);
  const settings = {
    restic: repository.command,
    env: {},
    nodes: Object.fromEntries(await Promise.all(bound.map(async (node) => [node, await wayTo(stack, node)]))),
    controls: namesOf(controlNodes(stack.topology)).filter((node) => bound.includes(node)),
    snapshotScript: snapshotScript(),
    stack: part,
    keep: backupsOf(stack).keep,
    skip: backupsOf(stack).skip,
    image: PAUSE_IMAGE,
  };
  // Ansible's, so that this machine needs none of its own.
  const python = path.join(path.dirname(fs.realpathSync(toolPath("ansible", stack.root))), "python");
  let failing = false;
  const outcome = await attempt(python, ["-I", TAKE_SCRIPT], {
    env: repository.env,
    input: JSON.stringify(settings),
    onOutput(text, stream) {
      failing ||= FAILURE.test(text);
      if (stream === "stderr" && !failing) progress(text.trimEnd());
    },
  });
  if (outcome.exitCode === 0) return outcome.stdout.trim();
  throw new NestorError(FAILURE.exec(outcome.stderr)?.[0] ?? `No backup was made: ${describeFailure(outcome)}`);
}
