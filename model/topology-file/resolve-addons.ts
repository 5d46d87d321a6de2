import type { Addon } from "../topology/addons";
import { spelledOut, type AddonEntry } from "./addon-keys";
import { secondsOf } from "./fields";

function chartOf({ chart }: AddonEntry): Addon["chart"] {
  if (!chart) return undefined;
  const { path, repository = "", name = "", version = "", username, password_file, ca_file } = spelledOut(chart);
  if (path) return { path };
  return {
    repository: repository.replace(/\/+$/, ""),
    name,
    version,
    username,
    passwordFile: password_file,
    caFile: ca_file,
  };
}

export function addonOf(entry: AddonEntry): Addon {
  const {
    name = "",
    namespace = entry.formerly?.[0] ?? name,
    needs = [],
    manifests = [],
    values = {},
    uis = [],
  } = entry;
  return {
    name,
    formerly: entry.formerly,
    namespace,
    podSecurity: entry.pod_security,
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
