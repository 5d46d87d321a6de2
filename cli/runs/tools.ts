import { existsSync } from "node:fs";
import path from "node:path";
import { ensureToolsFor } from "../../adapters/machines/driver";
import type { Stack } from "../../adapters/stack";
import { plansOf } from "../../components/catalogue";
import { NestorError } from "../../model/common/errors";
import { imagesOf } from "../../model/phase/plan-contents";
import { ENGINE_TOOLS, ensureTools, type ToolName } from "../../adapters/toolchain";

const progress = console.error;

/** Before set-up, which can take a while. */
function requireProject({ root }: Stack): void {
  if (existsSync(path.join(root, "Pulumi.yaml"))) return;
  throw new NestorError(`${root} is not a nestor project: it has no Pulumi.yaml. Run \`nestor init\` there.`);
}

export function setUp({ root }: Stack, names: readonly ToolName[]): Promise<void> {
  return ensureTools(names, { root, progress });
}

/** An upgrade looks for a fresh backup. */
async function setUpToUpgrade(stack: Stack): Promise<void> {
  if (stack.scope?.upgrade && stack.topology.backups) await setUp(stack, ["restic"]);
}

export async function setUpToPreview(stack: Stack): Promise<void> {
  requireProject(stack);
  await setUpToUpgrade(stack);
  const hasSources = [...plansOf(stack.topology).values()].some(({ steps }) =>
    steps.some(({ kind }) => kind === "source"),
  );
  return setUp(stack, hasSources ? [...ENGINE_TOOLS, "helm"] : ENGINE_TOOLS);
}

export async function setUpToMount(stack: Stack): Promise<void> {
  requireProject(stack);
  await setUpToUpgrade(stack);
  return ensureToolsFor(stack, [...new Set([...plansOf(stack.topology).values()].flatMap(imagesOf))], progress);
}
