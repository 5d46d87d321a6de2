import type { Verdict } from "../../model/phase/checks";
import { toolsFolder } from "../system/project";
import { allFinished, leadsToDamage, type Progress } from "./cache";
import { RUN_TOOLS, TOOLS, type Tool, type ToolName } from "./catalogue";
import { link, receiptOf } from "./links";
import { isMakeshift } from "./stand-ins";

export type { Progress, ToolName };

export interface SetupOptions {
  readonly root: string;
  readonly progress: Progress;
  /** Looks for the official releases now, where a makeshift is in use. Otherwise that is done once a day. */
  readonly askAgain?: boolean;
}

/** What any run of the Pulumi program needs, a preview included. */
export const ENGINE_TOOLS: readonly ToolName[] = ["pulumi", "kubernetes-provider", "kubectl"];

export const SSH_PACKAGES = { ssh: "openssh-client", "ssh-keygen": "openssh-client" };

/** Pulumi runs no program of ours without these. */
const WITH_PULUMI: readonly ToolName[] = ["language-host", "command-provider", "runner"];

const DAY_MS = 86_400_000;

/** Gets what is missing, all at once, and links it into the project's .tools/bin. */
export async function ensureTools(names: readonly ToolName[], options: SetupOptions): Promise<void> {
  const { root, progress, askAgain } = options;
  const wanted = new Set([...names, ...(names.includes("pulumi") ? WITH_PULUMI : [])]);
  const receipts = new Map([...wanted].map((name) => [name, receiptOf(name, TOOLS[name], root)]));
  const makeshifts = [...wanted].filter((name) => isMakeshift(receipts.get(name)?.origin ?? ""));
  // All together, so that the engine and its plugins come from the same place.
  const due = askAgain || makeshifts.some((name) => Date.now() - (receipts.get(name)?.madeAt ?? 0) > DAY_MS);
  const missing = [...wanted].filter((name) => {
    const receipt = receipts.get(name);
    if (!receipt || (due && makeshifts.includes(name))) return true;
    const links = receipt.places.map((place) => `${toolsFolder(root)}/../${place}`);
    return (TOOLS[name] as Tool).isSuperseded?.(receipt.origin) || leadsToDamage(links);
  });
  await allFinished(missing.map(async (name) => link(name, TOOLS[name], await TOOLS[name].obtain(progress), root)));
}

/** For `doctor`: where each tool came from, which tells the stand-ins from the official plugins. Changes nothing. */
export function toolReport(root: string): Verdict[] {
  return Object.entries(RUN_TOOLS).map(([name, tool]): Verdict => {
    const receipt = receiptOf(name, tool, root);
    if (receipt) return { id: name, status: "ok", detail: receipt.origin };
    return { id: name, status: "skip", detail: "not set up yet: the first command that needs it does that" };
  });
}
