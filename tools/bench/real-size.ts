import fs from "node:fs";
import path from "node:path";
import { parseAllDocuments } from "yaml";
import type { KubeObject } from "../../model/phase/kube-object";
import { isCrd } from "../../model/upstream/objects";

const NAMESPACE = "real-size";

/** Of two releases of one CRD, the one that comes last. */
function crdsIn(folder: string): KubeObject[] {
  const files = fs.readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((file) => file.endsWith(".yaml"));
  const documents = files.sort().flatMap((file) => parseAllDocuments(fs.readFileSync(path.join(folder, file), "utf8")));
  const crds = documents.map((document) => document.toJS() as KubeObject | null).filter((one) => one && isCrd(one));
  return [...new Map((crds as KubeObject[]).map((crd) => [crd.metadata.name, crd])).values()];
}

function smallObject(index: number): KubeObject {
  const metadata = { namespace: NAMESPACE, name: `object-${index}` };
  const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list"] }];
  const kinds = [
    { apiVersion: "v1", kind: "ConfigMap", data: { settings: "name = value\n".repeat(20) } },
    { apiVersion: "v1", kind: "ServiceAccount" },
    { apiVersion: "v1", kind: "Service", spec: { clusterIP: "None", ports: [{ port: 80 }] } },
    { apiVersion: "rbac.authorization.k8s.io/v1", kind: "Role", rules },
    { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", spec: { podSelector: {} } },
  ];
  return { ...(kinds[index % kinds.length] as KubeObject), metadata };
}

/** `count` small objects, and the CRDs of the manifests in `sources`. */
export function manifestOf(count: number, sources?: string): string {
  const namespace = { apiVersion: "v1", kind: "Namespace", metadata: { name: NAMESPACE } };
  const others = Array.from({ length: count - 1 }, (_, index) => smallObject(index));
  return [namespace, ...(sources ? crdsIn(sources) : []), ...others]
    .map((object) => JSON.stringify(object))
    .join("\n---\n");
}
