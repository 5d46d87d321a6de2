import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import type { ClusterEntry, Credentials, Kubeconfig } from "../../../model/hosts/kubeconfig";
import { isMapping } from "../../../model/upstream/objects";
import { readBytes, readText } from "../../system/user-file";
import { MAX_YAML_BYTES, yamlDocuments } from "../yaml-documents";

export interface NamedCredentials extends Credentials {
  readonly context: string;
}

type Fields = Record<string, unknown>;

export const SECTIONS = ["clusters", "users", "contexts"] as const;
const FILE_FIELDS = ["certificate-authority", "client-certificate", "client-key"];

/** Sorted, so that the same credentials give the same text from whichever file they came. */
export function inlineFiles(entry: Fields, file: string): Fields {
  const fields = Object.entries(entry).flatMap(([field, value]): [string, unknown][] => {
    const named = path.resolve(path.dirname(file), String(value));
    if (field === "tokenFile") return [[field, named]];
    if (!FILE_FIELDS.includes(field)) return [[field, value]];
    if (entry[`${field}-data`] || !value || !fs.existsSync(named)) return [];
    return [[`${field}-data`, readBytes(named).toString("base64")]];
  });
  return Object.fromEntries(fields.sort(([one], [other]) => one.localeCompare(other)));
}

/** One that does not exist is empty, as in kubectl. */
export function readKubeconfigText(file: string): string {
  return fs.existsSync(file) ? readText(file, MAX_YAML_BYTES) : "";
}

export function parseKubeconfig(text: string, file: string): Partial<Kubeconfig> {
  const config: unknown = yamlDocuments(text, file)[0]?.toJS() ?? {};
  const isSection = (entries: unknown): boolean =>
    Array.isArray(entries) && entries.every((entry) => isMapping(entry) && entry.name !== null);
  if (isMapping(config) && SECTIONS.every((section) => isSection(config[section] ?? []))) return config;
  throw new NestorError(`${file} is not a kubeconfig. Fix it, or move it away.`);
}

/** Every context of these files, the current one first. As in kubectl, the first file to define a name wins. */
export function credentialsInTexts(sources: readonly { file: string; text: string }[]): NamedCredentials[] {
  const configs = sources.map(({ file, text }) => ({ file, config: parseKubeconfig(text, file) }));
  const clusters = configs.flatMap(({ file, config }) => (config.clusters ?? []).map((entry) => ({ ...entry, file })));
  const users = configs.flatMap(({ file, config }) => (config.users ?? []).map((entry) => ({ ...entry, file })));
  const current = configs.map(({ config }) => config["current-context"]).find(Boolean);
  return configs
    .flatMap(({ config }) => config.contexts ?? [])
    .filter(({ name }, index, all) => all.findIndex((other) => other.name === name) === index)
    .sort((one, other) => Number(other.name === current) - Number(one.name === current))
    .flatMap(({ name, context }) => {
      const cluster = clusters.find((entry) => entry.name === context?.cluster);
      const user = users.find((entry) => entry.name === context?.user);
      if (!cluster?.cluster?.server) return [];
      return {
        context: name,
        cluster: inlineFiles(cluster.cluster, cluster.file) as ClusterEntry,
        user: user ? inlineFiles(user.user ?? {}, user.file) : {},
      };
    });
}

export function credentialsIn(files: readonly string[]): NamedCredentials[] {
  return credentialsInTexts(files.map((file) => ({ file, text: readKubeconfigText(file) })));
}
