import type { Check } from "../../phase/checks";
import type { ObjectRef } from "../../phase/kube-object";
import { STORAGE_CLASS } from "../../phase/perimeter";

export const CEPH_CLUSTER = {
  resource: "cephcluster.ceph.rook.io",
  namespace: "rook-ceph",
  name: "rook-ceph",
} as const;

function pathOf({ resource, namespace, name }: ObjectRef): string {
  return [resource.split(".")[0], namespace, name].filter(Boolean).join("/");
}

/** Stable, so that scripts can follow one check from run to run. */
export function checkId(check: Check): string {
  switch (check.kind) {
    case "exists":
    case "rollout":
      return `${check.kind}:${pathOf(check.object)}`;
    case "healthy":
      return `${/\.(apps|batch)$/.test(check.object.resource) ? "rollout" : "healthy"}:${pathOf(check.object)}`;
    case "condition":
      return `condition:${pathOf(check.object)}:${check.type}`;
    case "field":
    case "recent":
      return `${check.kind}:${pathOf(check.object)}:${check.path.join(".")}`;
    case "api-list":
      return `api-list:${check.path}`;
    case "http":
      return `http:${check.namespace}/${"service" in check.via ? check.via.service : check.via.hostPort}`;
    case "on-nodes":
      return `on-nodes:${check.description}`;
    default:
      return check.kind;
  }
}

export function objectBehind(check: Check): ObjectRef | undefined {
  if (check.kind === "ceph-healthy" || check.kind === "ceph-serving") return CEPH_CLUSTER;
  return "object" in check ? check.object : undefined;
}

/** One object, or all of a kind. */
export type Watched = Omit<ObjectRef, "name"> & { readonly name?: string };

/** All that a check reads. Undefined if it reads more than objects, so that no watch can tell when it changes. */
export function watchedBy(check: Check): readonly Watched[] | undefined {
  if (check.kind === "nodes-ready") return [{ resource: "node" }];
  if (check.kind === "default-storage-class") return [{ resource: STORAGE_CLASS }];
  if (check.kind === "pod-network") return check.workloads;
  return "object" in check ? [check.object] : undefined;
}

/** Where the pods and events are that may explain why a check fails. */
export function namespaceBehind(check: Check): string | undefined {
  if ("object" in check && check.object.resource.startsWith("apiservice")) return "kube-system";
  if (objectBehind(check)) return objectBehind(check)?.namespace;
  if (check.kind === "http") return check.namespace;
  return ["nodes-ready", "dns", "pod-network", "api-list"].includes(check.kind) ? "kube-system" : undefined;
}
