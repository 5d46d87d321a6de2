// The platform on local-path, without the parts whose programs can't be had.
import fs from "node:fs";
import path from "node:path";
import { sourceFolder } from "../../adapters/upstream/sources/cache";
import { sourceOf } from "../../model/upstream/sources";
import { emptySourceCache } from "./charts";
import { dagsterChart } from "./dagster-chart";
import { sandboxText } from "./day-two";

export const LAYERS = ["storage-simple", "monitoring", "gitops", "dataops", "mlflow", "buildkit", "portal"];
export const WITHOUT = ["grafana", "loki", "kube-state-metrics", "argocd", "barman", "marquez"];

export function platformText(changes: Record<string, unknown> = {}) {
  return sandboxText(["cp1", "node1"], {
    layers: LAYERS,
    without: WITHOUT,
    ...changes,
  });
}

const isCached = (id: string) => fs.existsSync(sourceFolder(sourceOf(id)));
const NEEDED = ["cert-manager", "kube-prometheus-stack", "cloudnative-pg"];

export const MISSING_SOURCES = NEEDED.filter((id) => !isCached(id));

/** A value for XDG_CACHE_HOME, with upstream's sources. A stand-in for Dagster's chart never enters the real cache. */
export async function platformCache() {
  const home = emptySourceCache();
  const copyOf = (id: string) => path.join(home, "nestor", "sources", path.basename(sourceFolder(sourceOf(id))));
  for (const id of [...NEEDED, "dagster"].filter(isCached)) {
    fs.cpSync(sourceFolder(sourceOf(id)), copyOf(id), { recursive: true });
  }
  if (!isCached("dagster")) {
    fs.mkdirSync(copyOf("dagster"));
    fs.writeFileSync(path.join(copyOf("dagster"), ...Object.keys(sourceOf("dagster").files)), await dagsterChart());
  }
  return home;
}
