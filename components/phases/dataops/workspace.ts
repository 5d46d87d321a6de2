// Dagster loads its code locations from one file, and each application declares its own apart.
import type { KubeObject } from "../../../model/phase/kube-object";
import { builtImage } from "../../bricks/image-builds";
import { grant, manifest } from "../../bricks/manifests";
import { podOf, podScript } from "../../bricks/workload";
import { RECIPES } from "./images";

const namespace = "dagster";
const reconciler = { namespace, name: "dagster-workspace-reconciler" };

export const CODE_LOCATION = { "dagster.io/role": "code-location" };
export const WORKSPACE_READERS = ["dagster-dagster-webserver", "dagster-daemon"];

/** It is made once, and then left to the reconciler or, where no application declares a location, to its users. */
export const WORKSPACE = manifest(
  "ConfigMap",
  { namespace, name: "dagster-workspace" },
  { data: { "workspace.yaml": "load_from: []\n" } },
);

export function workspaceReconciler(): KubeObject[] {
  const pod = podOf({
    ...reconciler,
    image: builtImage(RECIPES.dagster).reference,
    uid: 1000,
    serviceAccount: reconciler.name,
    command: ["python", "-c", podScript("dagster-workspace", "py")],
    env: {
      WORKSPACE: WORKSPACE.metadata.name,
      SELECTOR: Object.entries(CODE_LOCATION).flat().join("="),
      READERS: WORKSPACE_READERS.join(" "),
    },
    resources: { cpu: "10m", memory: "32Mi", memoryLimit: "128Mi" },
    pod: { restartPolicy: "Never" },
  });
  const jobTemplate = { spec: { backoffLimit: 0, activeDeadlineSeconds: 300, template: { spec: pod } } };
  const spec = { schedule: "* * * * *", concurrencyPolicy: "Forbid", successfulJobsHistoryLimit: 1, jobTemplate };
  return [
    manifest("ServiceAccount", reconciler, {}),
    ...grant(reconciler, reconciler, [
      { apiGroups: [""], resources: ["configmaps"], verbs: ["get", "list"] },
      { apiGroups: [""], resources: ["configmaps"], resourceNames: [WORKSPACE.metadata.name], verbs: ["patch"] },
      { apiGroups: ["apps"], resources: ["deployments"], resourceNames: WORKSPACE_READERS, verbs: ["patch"] },
    ]),
    manifest("CronJob", reconciler, { spec }),
  ];
}
