import { withoutSecrets } from "../model/topology/alerts";
import { renderInertInventory } from "../model/hosts/inventory";
import { sequenceOf } from "../model/phase/sequence";
import type { Topology } from "../model/topology/types";
import { yamlText } from "../model/topology-file/write";
import type { Invocation } from "./command";
import { choiceOption } from "./options";

export const DERIVED_FILES = {
  inventory: renderInertInventory,
  "run-params": (topology: Topology): string =>
    yamlText({ ...topology, alerts: withoutSecrets(topology.alerts), sequence: sequenceOf(topology) }),
};

/** The inventory says so. The parameters have two keys that no topology can have. */
export function isDerivedFile(text: string): boolean {
  const hasKey = (key: string): boolean => new RegExp(`^${key}:`, "m").test(text);
  return text.startsWith("# Written by `nestor artifact generate`") || ["kubernetesVersion", "sequence"].every(hasKey);
}

export function derivedFileIn(options: Invocation["options"]): keyof typeof DERIVED_FILES {
  return choiceOption(options, "what", ["inventory", "run-params"]) ?? "inventory";
}
