import type { Check } from "../../../model/phase/checks";
import { classifyHttp, classifyList } from "../../../model/verdicts/health/answers";
import { CEPH_CLUSTER } from "../../../model/verdicts/health/check-names";
import { fail, type Finding } from "../../../model/verdicts/health/live";
import { classifyNodes } from "../../../model/verdicts/health/nodes";
import {
  classifyCondition,
  classifyField,
  classifyObject,
  classifyRecent,
  type Workload,
} from "../../../model/verdicts/health/objects";
import {
  classifyCeph,
  classifyDefaultClass,
  classifyServingCeph,
  withoutChecks,
  type CephCluster,
} from "../../../model/verdicts/health/storage";
import { STORAGE_CLASS } from "../../../model/phase/perimeter";
import { ApiError } from "../../kube/connection";
import { cephIsInUse } from "../../kube/ceph";
import type { KubeClient } from "../../kube/client";
import { observePodNetwork, observePackageSources } from "./bootstrap";
import { findNodeUrl, type ExposedPort } from "../../kube/node-urls";
import { askFromNode } from "./http";
import type { Observer } from "./observer";
import { observeCommand, observeDns, observeMachines, observeUnits } from "./on-hosts";
import { observeWorkload, type Explained } from "./workloads";
import type { LiveNode } from "../../../model/phase/live-objects";

/** The API server answered that the path, or the service behind it, is not there. */
const NOT_SERVED = [404, 503];

async function observeCeph(client: KubeClient, expected: number, mayLimp: boolean, despite?: string): Promise<Finding> {
  const [cluster, osds, isInUse] = await Promise.all([
    client.get<CephCluster>(CEPH_CLUSTER),
    client.list<Workload>(["deployment.apps"], { namespace: CEPH_CLUSTER.namespace, selector: "app=rook-ceph-osd" }),
    mayLimp && cephIsInUse(client),
  ]);
  const classify = isInUse ? classifyServingCeph : classifyCeph;
  return classifyObject(CEPH_CLUSTER, cluster, (found) =>
    classify(despite ? withoutChecks(found, despite) : found, osds, expected),
  );
}

async function observeList(observer: Observer, path: string): Promise<Finding> {
  const client = await observer.cluster();
  try {
    return classifyList(path, JSON.parse(await client.raw(path, observer.secondsLeft())) as { items?: unknown[] });
  } catch (error) {
    if (error instanceof ApiError && NOT_SERVED.includes(error.status))
      return fail(`${path} is not served: ${error.message}`);
    throw error;
  }
}

async function observeHttp(observer: Observer, exposed: ExposedPort): Promise<Finding> {
  const found = await findNodeUrl(await observer.cluster(), exposed);
  if ("problem" in found) return fail(found.problem);
  return classifyHttp(found.url, await askFromNode(observer, found));
}

/** Reads what one check is about, and has the classifier judge it. Throws when it can't be read. */
export async function observe(observer: Observer, check: Check): Promise<Explained> {
  if (check.kind === "machines-running") return observeMachines(observer);
  if (check.kind === "on-nodes") return observeCommand(observer, check.description, check.command);
  if (check.kind === "units-running") return observeUnits(observer, check.nodes, check.units);
  if (check.kind === "supply") return observePackageSources(observer);
  if (check.kind === "backup-schedule") return (await import("./backups")).observeSchedule(observer);
  if (check.kind === "node-copies") return (await import("./backups")).observeCopies(observer);
  if (check.kind === "watch") return (await import("../watch/install")).observeWatch(observer);
  if (check.kind === "settings") return (await import("./on-hosts")).observeSettings(observer);
  const client = await observer.cluster();
  switch (check.kind) {
    case "nodes-ready":
      return classifyNodes(await client.list<LiveNode>(["node"]), check.nodes, check.version);
    case "pod-network":
      return observePodNetwork(observer, check.workloads);
    case "dns":
      return observeDns(observer);
    case "exists":
      return classifyObject(check.object, await client.get(check.object, { metadataOnly: true }));
    case "rollout":
    case "healthy":
      return observeWorkload(client, check);
    case "condition":
      return classifyObject(check.object, await client.get(check.object), (it) => classifyCondition(it, check.type));
    case "field":
      return classifyObject(check.object, await client.get(check.object), (it) =>
        classifyField(it, check.path, check.equals),
      );
    case "recent":
      return classifyObject(check.object, await client.get(check.object), (it) =>
        classifyRecent(it, check.path, check.hours, Date.now()),
      );
    case "default-storage-class":
      return classifyDefaultClass(await client.list([STORAGE_CLASS]), check.name);
    case "ceph-healthy":
      return observeCeph(client, check.osds, false, check.despite);
    case "ceph-serving":
      return observeCeph(client, check.osds, true);
    case "api-list":
      return observeList(observer, check.path);
    case "http":
      return observeHttp(observer, check);
  }
}
