import { digestOf } from "../common/digest";
import { NestorError } from "../common/errors";
import { CILIUM_VERSION } from "./images/cluster";
import type { Source } from "../phase";
import { gathered } from "../phase/registry";
import type { RemoteChart } from "../topology/addons";
import { SOURCE_DIGESTS } from "./source-digests";

export type { Source };

export const GITHUB = "https://github.com";
export const RAW = "https://raw.githubusercontent.com";

/** In `base` and `paths`, `%` stands for the version. */
export function pin(kind: Source["kind"], id: string, version: string, base: string, paths: readonly string[]): Source {
  const fill = (text: string): string => text.replaceAll("%", version);
  const files = Object.fromEntries(paths.map((file) => [fill(file), fill(`${base}/${file}`)]));
  return { id, version, kind, files, sha256: SOURCE_DIGESTS[`${id}-${version}`] };
}

export function chart(id: string, version: string, base: string): Source {
  return pin("chart", id, version, base, [`${id}-%.tgz`]);
}

export function ciliumSource(version: string): Source {
  return chart("cilium", version, "https://helm.cilium.io");
}

const CILIUM = ciliumSource(CILIUM_VERSION);

export function allSources(): Source[] {
  return [
    ...gathered("source", ({ sources = [] }) => sources.map((one) => [one.id, one]), [[CILIUM.id, CILIUM]]).values(),
  ];
}

/** The names that a topology's chart values may use. */
export function chartNames(): string[] {
  return allSources().flatMap(({ id, kind }) => (kind === "manifest" ? [] : id));
}

export function sourceOf(id: string): Source {
  const source = id === CILIUM.id ? CILIUM : allSources().find((candidate) => candidate.id === id);
  if (source) return source;
  throw new NestorError(`There is no source named ${id}. Add it to the \`sources\` of its phase.`);
}

export const ADDON_ARCHIVE = "chart.tgz";

export function addonSource({ repository, name, version }: RemoteChart): Source {
  return {
    id: `addon-${digestOf(repository, 8)}-${name}`,
    version,
    kind: "chart",
    files: { [ADDON_ARCHIVE]: repository },
  };
}

/** What a bundle lists. Its id and its version go into a path, so an add-on's must be plain names. */
export function bundledSource({ id, version }: Pick<Source, "id" | "version">): Source {
  const isOfAddon = /^addon-[\da-f]{8}-\w[\w.-]*$/.test(id) && /^[\w.+-]+$/.test(version);
  return isOfAddon ? { id, version, kind: "chart", files: { [ADDON_ARCHIVE]: "" } } : sourceOf(id);
}

/** Where a bundle, and so a mirror, has that file. */
export function bundledPath({ id, version }: Source, file: string): string {
  return `sources/${id}-${version}/${file}`;
}

export function describeSource({ id, version }: Source): string {
  return `${id} ${version}`;
}
