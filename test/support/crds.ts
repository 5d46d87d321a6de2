// Upstream's CRDs, which can't be in the project: from ../shared, or else from the sources in the cache.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { parseAllDocuments } from "yaml";
import { sourceFolder } from "../../adapters/upstream/sources/cache";
import { packageRoot, toolPath } from "../../adapters/system/project";
import type { KubeObject } from "../../model/phase/kube-object";
import { sourceOf } from "../../model/upstream/sources";

const SHARED = path.resolve(packageRoot, "..", "shared");
const hasShared = fs.existsSync(path.join(SHARED, "crds"));

const firstFileOf = (id: string) => path.join(sourceFolder(sourceOf(id)), Object.keys(sourceOf(id).files)[0]!);
const manifest = (file: string) => fs.readFileSync(file, "utf8");
const chart = (file: string) =>
  execa.sync(toolPath("helm", packageRoot), [
    ...["template", "crds", file, "--include-crds", "--kube-version", "1.34.0", "--set", "crds.enabled=true"],
  ]).stdout;

/** Each bundle's source, and how to read it. */
const BUNDLES: Record<string, [id: string, read: (file: string) => string]> = {
  "argo-cd": ["argo-cd", manifest],
  "barman-cloud": ["barman-cloud", manifest],
  "cert-manager": ["cert-manager", chart],
  "cloudnative-pg": ["cloudnative-pg", manifest],
  "prometheus-operator": ["kube-prometheus-stack", chart],
  rook: ["rook", manifest],
};

/** Tests that load CRDs skip without it. `npm test -- --strict` fills the cache. */
export const hasSharedCrds = hasShared || Object.values(BUNDLES).every(([id]) => fs.existsSync(firstFileOf(id)));

const crdsIn = (text: string): KubeObject[] =>
  parseAllDocuments(text, { uniqueKeys: false })
    .map((document) => document.toJS())
    .filter((object) => object?.kind === "CustomResourceDefinition");

function bundle(name: string): KubeObject[] {
  const [id, read] = BUNDLES[name]!;
  if (!hasShared) return crdsIn(read(firstFileOf(id)));
  const file = fs.readdirSync(path.join(SHARED, "crds")).find((one) => one.startsWith(name))!;
  return JSON.parse(manifest(path.join(SHARED, "crds", file))).items;
}

/** The CRDs of these bundles, or of all. */
export const sharedCrds = (...names: readonly string[]) =>
  (names.length > 0 ? names : Object.keys(BUNDLES)).flatMap(bundle);

/** The pinned release has fields that the shared bundle's lacks. */
export function rookCrds(...kinds: string[]) {
  const shared = path.join(SHARED, "sources", `rook-${sourceOf("rook").version}`, "crds.yaml");
  return crdsIn(manifest(hasShared ? shared : firstFileOf("rook"))).filter(({ spec }) =>
    kinds.includes(spec.names.kind),
  );
}
