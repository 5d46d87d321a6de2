import type { Addon } from "../topology/addons";
import type { AddonEntry } from "./addon-keys";
import { secondsOf } from "./fields";

function chartOf({ chart }: AddonEntry): Addon["chart"] {
  if (!chart) return undefined;
  const { path, repository = "", name = "", version = "" } = chart;
  return path ? { path } : { repository: repository.replace(/\/+$/, ""), name, version };
}

export function addonOf(entry: AddonEntry): Addon {
  const { name = "", namespace = name, needs = [], manifests = [], values = {}, uis = [] } = entry;
  return {
    name,
    namespace,
    needs,
    manifests,
    chart: chartOf(entry),
    valuesFiles: entry.values_files ?? [],
    values,
    secretFiles: entry.secret_files ?? {},
    timeoutSeconds: secondsOf(entry.timeout ?? "5m"),
    uis: uis.map(({ service = "", port = 80, protocol = "http", title = service, purpose, probe_path = "/" }) => ({
      service,
      port,
      protocol,
      title,
      purpose: purpose ?? `Of the add-on ${name}`,
      probePath: probe_path,
    })),
  };
}
