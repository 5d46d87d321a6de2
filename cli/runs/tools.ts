import type { Stack } from "../../adapters/stack";
import { plansOf } from "../../components/catalogue";
import { imagesOf } from "../../model/plan-contents";
import { ENGINE_TOOLS, ensureTools, ensureToolsFor, type ToolName } from "../../tools/setup";

function progress(text: string): void {
  console.error(text);
}

export function setUp({ root }: Stack, names: readonly ToolName[]): Promise<void> {
  return ensureTools(names, { root, progress });
}

export function setUpToPreview(stack: Stack): Promise<void> {
  const hasSources = [...plansOf(stack.topology).values()].some(({ steps }) =>
    steps.some(({ kind }) => kind === "source"),
  );
  return setUp(stack, hasSources ? [...ENGINE_TOOLS, "helm"] : ENGINE_TOOLS);
}

export function setUpToMount(stack: Stack): Promise<void> {
  return ensureToolsFor(stack, [...new Set([...plansOf(stack.topology).values()].flatMap(imagesOf))], progress);
}
