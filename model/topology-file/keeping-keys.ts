// The keys that say where a stack's state and backups are kept.
import type { KeepingSettings } from "../topology/keeping-settings";
import * as is from "./fields";
import type { Rule } from "./rules";
import type { TopologyFile } from "./schema";

export const keepingKeys = {
  backend: is.section({ url: is.anyText.describe("A Pulumi backend. Default: `.nestor/state`.") }),
};

export function keepingSettingsOf({ backend }: TopologyFile, _home: string): KeepingSettings {
  return { backendUrl: backend?.url };
}

export const keepingRules: readonly Rule[] = [];
