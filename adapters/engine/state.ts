import type { StateResource } from "../../model/engine/state";
import { answerOf, askBackendNow, backendOf, lacksStack, type Backend } from "../stack/backend";
import { isProdExample, type Stack } from "../stack";
import { readCheckpoint } from "./checkpoint";

export interface Deployment {
  readonly resources?: readonly StateResource[];
  readonly pending_operations?: readonly unknown[];
  readonly secrets_providers?: { readonly type: string; readonly state?: { readonly salt?: string } };
}

/** Each export takes a call over the network. */
const exported = new Map<string, Deployment | undefined>();

function exportOf({ name }: Stack, backend: Backend): Deployment | undefined {
  const key = `${backend.url} ${name}`;
  if (exported.has(key)) return exported.get(key);
  const outcome = askBackendNow(backend, ["stack", "export", "--stack", name]);
  const text = lacksStack(outcome) ? undefined : answerOf(backend, outcome);
  exported.set(key, text === undefined ? text : ((JSON.parse(text) as { deployment?: Deployment }).deployment ?? {}));
  return exported.get(key);
}

/** For whoever has changed state, or has just got the lock. */
export function forgetExports(): void {
  exported.clear();
}

/** Undefined if the backend has no such stack. No passphrase is involved, and the engine may be running. */
export function storedState(stack: Stack, backend: Backend = backendOf(stack)): Deployment | undefined {
  if (backend.folder) return readCheckpoint(stack, backend);
  return isProdExample(stack) ? undefined : exportOf(stack, backend);
}

export function readState(stack: Stack, backend?: Backend): Deployment {
  return storedState(stack, backend) ?? {};
}

/** Whether anything was ever mounted, and not cleared since. */
export function hasState(stack: Stack, backend?: Backend): boolean {
  return readState(stack, backend).resources?.some(({ type }) => type !== "pulumi:pulumi:Stack") ?? false;
}
