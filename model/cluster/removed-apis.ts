import { minorNumber } from "../topology/versions";

/** From an API server's metrics, which count from its last start: the APIs that were called, and that `version` lacks. */
export function removedApisIn(metrics: string, version: string): string[] {
  const calls = [...metrics.matchAll(/^apiserver_requested_deprecated_apis\{(.*)\} 1$/gm)].flatMap(([, text = ""]) => {
    const labels = Object.fromEntries([...text.matchAll(/(\w+)="([^"]*)"/g)].map(([, name, value]) => [name, value]));
    const { group, resource, removed_release: removal, version: api } = labels as Record<string, string | undefined>;
    if (!removal || minorNumber(removal) > minorNumber(version)) return [];
    return `something still calls ${resource} in ${group ? `${group}/` : ""}${api}, which Kubernetes ${removal} removes`;
  });
  const whom = "the API server's audit log names the callers, under the annotation k8s.io/removed-release";
  return calls.length > 0 ? [...new Set(calls.sort()), whom] : [];
}
