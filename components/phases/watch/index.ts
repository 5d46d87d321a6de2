import { z } from "zod";
import { digestOf } from "../../../model/common/digest";
import { FINDINGS } from "../../../model/contract/findings";
import type { PhaseDefinition } from "../../../model/phase";
import { WATCH_PHASE } from "../../../model/topology/alerts";
import { controlNodes } from "../../../model/topology/nodes";
import { GATES_ROLE } from "../../../model/verdicts/watch/layout";
import { bindingOf, CLUSTER_RBAC, grant, labelledIn, manifest } from "../../bricks/manifests";
import { defineTask } from "../../runner/task";

const install = defineTask("install-watch", z.looseObject({}), async (context) =>
  (await import("../../../adapters/verdicts/watch/install")).installWatch(context),
);

const remove = defineTask("remove-watch", z.void(), async (context) =>
  (await import("../../../adapters/verdicts/watch/install")).removeWatch(context),
);

const { namespace, name } = FINDINGS;
const account = { namespace, name };

/** What the checks read besides the objects that gates name, by API group. */
const READS = {
  "": ["nodes", "pods", "services", "events", "persistentvolumes"],
  apps: ["deployments", "daemonsets", "replicasets"],
  batch: ["jobs"],
  "storage.k8s.io": ["storageclasses"],
  "apiextensions.k8s.io": ["customresourcedefinitions"],
  "ceph.rook.io": ["cephclusters", "cephblockpools"],
};

const objects = [
  manifest("ServiceAccount", account, { automountServiceAccountToken: false }),
  ...grant(
    account,
    { name },
    Object.entries(READS).map(([group, resources]) => ({ apiGroups: [group], resources, verbs: ["get", "list"] })),
  ),
  ...grant(account, account, [
    { apiGroups: [""], resources: ["configmaps"], resourceNames: [name], verbs: ["create", "patch"] },
  ]),
  // Only state knows the add-ons' gates, so this role is written after each run.
  bindingOf({ name: GATES_ROLE }, { kind: "ClusterRole", name: GATES_ROLE }, account),
];

export const phase: PhaseDefinition = {
  name: WATCH_PHASE,
  level: "Run",
  holdsNoData: true,
  tasks: [install, remove],
  plan(topology) {
    const { relay, addresses, webhooks = [], heartbeat } = topology.alerts ?? {};
    // The task is given the topology of the run, and this says when it runs again. The gate notices a new password.
    const input = {
      controls: controlNodes(topology).map((node) => node.name),
      receivers: digestOf([{ ...relay, passwordFile: undefined }, addresses, webhooks, heartbeat]),
    };
    const inNamespace = [
      "serviceaccount",
      "configmap",
      "role.rbac.authorization.k8s.io",
      "rolebinding.rbac.authorization.k8s.io",
    ];
    return {
      perimeter: { labelled: [...CLUSTER_RBAC, ...labelledIn(namespace, ...inNamespace)], nodeCleanup: remove.call() },
      steps: [
        { kind: "objects", objects },
        { kind: "tasks", tasks: [{ name: "nodes", ...install.call(input), perHost: true }] },
      ],
      gate: { checks: [{ kind: "watch" }], timeoutSeconds: 60 },
    };
  },
};
