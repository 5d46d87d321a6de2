// What the cluster keeps of the site's settings: kubeadm reads its own copy at each join and upgrade.
import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { parsedAs } from "../common/json";
import type { KubeObject } from "../phase/kube-object";
import { isUnset, settingsByKey, type Tuning } from "../topology/tuning";
import { componentSection } from "./component-flags";
import { certificateNames } from "./kubeadm-settings";
import { isComponent, keyOfPart, managedParts, type Part } from "./node-settings";
import type { ClusterConfiguration, ClusterView } from "./state";
import { SYSTEM } from "./system-objects";

/** A ConfigMap of the settings as they were last applied, for those that the API shows nowhere else. */
export const SETTINGS_RECORD = "nestor-settings";

function withPart(stored: ClusterConfiguration, { settings }: ClusterView, part: Part): ClusterConfiguration {
  if (part === "names") return { ...stored, apiServer: { ...stored.apiServer, certSANs: certificateNames(settings) } };
  if (!isComponent(part)) return stored;
  return { ...stored, [part]: { ...stored[part], ...componentSection(settings.tuning, part, stored[part] ?? {}) } };
}

/** The stored one, with the parts that the site sets. The rest may have been edited by hand, and stays. */
export function wantedConfiguration(view: ClusterView): ClusterConfiguration {
  return managedParts(view).reduce((stored, part) => withPart(stored, view, part), view.configuration);
}

export function recordObject(tuning: Tuning): KubeObject | undefined {
  const settings = settingsByKey(tuning);
  if (isUnset(settings)) return undefined;
  const metadata = { name: SETTINGS_RECORD, namespace: SYSTEM };
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data: { settings: JSON.stringify(settings) } };
}

export function recordedSettings(record?: { readonly data?: Record<string, string> }): Record<string, unknown> {
  return parsedAs(z.record(z.string(), z.unknown()), record?.data?.settings ?? "") ?? {};
}

/** kubeadm stores no empty value. */
function plain(data: unknown): unknown {
  return JSON.parse(JSON.stringify(data, (_, value: unknown) => value || undefined));
}

/** The keys that one of the two copies has otherwise. */
export function unstoredKeys(view: ClusterView): string[] {
  const { configuration, recorded } = view;
  const wanted = JSON.parse(JSON.stringify(settingsByKey(view.settings.tuning))) as typeof recorded;
  const keys = Object.keys({ ...wanted, ...recorded }).filter((key) => !isDeepStrictEqual(wanted[key], recorded[key]));
  const parts = managedParts(view).filter(
    (part) => !isDeepStrictEqual(plain(withPart(configuration, view, part)), plain(configuration)),
  );
  return [...new Set([...keys, ...parts.map(keyOfPart)])];
}
