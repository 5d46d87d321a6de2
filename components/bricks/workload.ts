import type { types } from "@pulumi/kubernetes";
import type { Check } from "../../model/phase/checks";
import { digestOf } from "../../model/common/digest";
import type { KubeObject } from "../../model/phase/kube-object";
import { manifest, type Labels, type Named } from "./manifests";
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";

export type PodSpec = types.input.core.v1.PodSpec;
export type Container = types.input.core.v1.Container;
export type Probe = types.input.core.v1.Probe;
type VolumeSource = Omit<types.input.core.v1.Volume, "name">;

type EnvValue = string | { readonly secret: string; readonly key: string } | { readonly field: string };

export interface Mount {
  readonly path: string;
  /** Without it, scratch space. */
  readonly from?: VolumeSource;
  readonly readOnly?: true;
}

/** One container that runs as `uid`, with a read-only root and no capabilities. */
export interface Workload extends Named {
  readonly image: string;
  readonly uid: number;
  readonly command?: readonly string[];
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, EnvValue>>;
  /** By name. */
  readonly ports?: Readonly<Record<string, number>>;
  /** The ports that are also opened on the node, by name. */
  readonly hostPorts?: Readonly<Record<string, number | undefined>>;
  /** By volume name. */
  readonly mounts?: Readonly<Record<string, Mount>>;
  /** What answers once the program serves. */
  readonly probe?: Pick<Probe, "httpGet" | "tcpSocket" | "exec">;
  readonly resources: { readonly cpu: string; readonly memory: string; readonly memoryLimit: string };
  readonly replicas?: number;
  /** The old pod ends before a new one starts. */
  readonly runsAlone?: boolean;
  /** Without it, the pod gets no API token. */
  readonly serviceAccount?: string;
  /** Added to `app: <name>`, which selects the pods. */
  readonly labels?: Labels;
  readonly podLabels?: Labels;
  readonly podAnnotations?: Labels;
  /** Laid over the generated container and pod. */
  readonly container?: Partial<Container>;
  readonly pod?: Partial<PodSpec>;
}

const START_SECONDS = 600;

/** The defaults, spelt out: left to the API server they would stay, and make a later switch to Recreate invalid. */
const ROLLING_UPDATE = { type: "RollingUpdate", rollingUpdate: { maxSurge: "25%", maxUnavailable: "25%" } };

export const LOCKED_DOWN = {
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
};

function variable([name, value]: [string, EnvValue]): types.input.core.v1.EnvVar {
  // The kubelet expands $(NAME) and halves $$.
  if (typeof value === "string") return { name, value: value.replace(/\$(?=[$(])/g, "$$$$") };
  if ("field" in value) return { name, valueFrom: { fieldRef: { fieldPath: value.field } } };
  return { name, valueFrom: { secretKeyRef: { name: value.secret, key: value.key } } };
}

/** Asked every second while it starts, so that a gate waits no longer than the program does. */
function probes(probe: Workload["probe"]): Partial<Container> {
  if (!probe) return {};
  return {
    startupProbe: { ...probe, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: START_SECONDS },
    readinessProbe: { ...probe, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 5 },
    livenessProbe: { ...probe, periodSeconds: 20, timeoutSeconds: 10, failureThreshold: 6 },
  };
}

export function resources(cpu: string, memory: string, memoryLimit: string): types.input.core.v1.ResourceRequirements {
  return { requests: { cpu, memory }, limits: { memory: memoryLimit } };
}

export function podOf(workload: Workload): PodSpec {
  const { name, uid, command, args, env, ports, hostPorts, serviceAccount } = workload;
  const { cpu, memory, memoryLimit } = workload.resources;
  const mounts = Object.entries(workload.mounts ?? {});
  const container: Container = {
    name,
    image: workload.image,
    ...(command && { command: [...command] }),
    ...(args && { args: [...args] }),
    ...(env && { env: Object.entries(env).map(variable) }),
    ...(ports && {
      ports: Object.entries(ports).map(([port, containerPort]) => ({
        name: port,
        containerPort,
        ...(hostPorts?.[port] && { hostPort: hostPorts[port] }),
      })),
    }),
    ...(mounts.length > 0 && {
      volumeMounts: mounts.map(([volume, { path, readOnly }]) => ({
        name: volume,
        mountPath: path,
        ...(readOnly && { readOnly }),
      })),
    }),
    ...probes(workload.probe),
    resources: resources(cpu, memory, memoryLimit),
    securityContext: LOCKED_DOWN,
    ...workload.container,
  };
  return {
    ...(serviceAccount ? { serviceAccountName: serviceAccount } : { automountServiceAccountToken: false }),
    // A Service named `registry` would inject REGISTRY_PORT, which that program reads as a setting.
    enableServiceLinks: false,
    securityContext: {
      runAsNonRoot: uid !== 0,
      runAsUser: uid,
      runAsGroup: uid,
      fsGroup: uid,
      fsGroupChangePolicy: "OnRootMismatch",
      seccompProfile: { type: "RuntimeDefault" },
    },
    containers: [container],
    ...(mounts.length > 0 && {
      volumes: mounts.map(([volume, { from }]) => ({ name: volume, ...(from ?? { emptyDir: {} }) })),
    }),
    ...workload.pod,
  };
}

/** A claim attaches to one node, so the pods that share it must be there too. */
export function besidePodsOf(app: string): Partial<PodSpec> {
  const sameNode = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { app } } };
  return { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [sameNode] } } };
}

/** A pod that starts on the preferred nodes if it can, and leaves a lost node after `tolerationSeconds`. */
export function leaningTo(
  preference: types.input.core.v1.NodeSelectorTerm,
  tolerationSeconds: number,
): Partial<PodSpec> {
  return {
    affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, preference }] } },
    tolerations: ["not-ready", "unreachable"].map((fault) => ({
      key: `node.kubernetes.io/${fault}`,
      operator: "Exists",
      effect: "NoExecute",
      tolerationSeconds,
    })),
  };
}

/** A pod annotation that restarts a program when the settings that it reads once have changed. */
export function restartOn(settings: unknown): Labels {
  return { "nestor/settings": digestOf(settings) };
}

export function deploymentOf(workload: Workload): KubeObject {
  const { namespace, name, podAnnotations } = workload;
  const labels = { ...workload.labels, app: name };
  const replicas = workload.replicas ?? 1;
  const holdsClaim = Object.values(workload.mounts ?? {}).some(({ from }) => from?.persistentVolumeClaim);
  // A new pod can't start beside the old one while that holds a claim or a host port.
  const exclusive = workload.runsAlone || holdsClaim || Object.values(workload.hostPorts ?? {}).some(Boolean);
  return manifest(
    "Deployment",
    { namespace, name, labels },
    {
      spec: {
        replicas,
        strategy: exclusive ? { type: "Recreate" } : ROLLING_UPDATE,
        selector: { matchLabels: { app: name } },
        template: {
          metadata: {
            labels: { ...workload.podLabels, ...labels },
            ...(podAnnotations && { annotations: podAnnotations }),
          },
          spec: { ...(holdsClaim && replicas > 1 && besidePodsOf(name)), ...podOf(workload) },
        },
      },
    },
  );
}

/** One pod on every node, whatever its taints. */
export function daemonSetOf(workload: Workload): KubeObject {
  const { namespace, name } = workload;
  const labels = { ...workload.labels, app: name };
  const exclusive = workload.runsAlone || Object.values(workload.hostPorts ?? {}).some(Boolean);
  // All nodes at once, so that one that is down holds no other back.
  const rollingUpdate = exclusive ? { maxSurge: 0, maxUnavailable: "100%" } : { maxSurge: "100%", maxUnavailable: 0 };
  const template = {
    metadata: { labels: { ...workload.podLabels, ...labels } },
    spec: { tolerations: [{ operator: "Exists" }], ...podOf(workload) },
  };
  const updateStrategy = { type: "RollingUpdate", rollingUpdate };
  const spec = { updateStrategy, selector: { matchLabels: { app: name } }, template };
  return manifest("DaemonSet", { namespace, name, labels }, { spec });
}

export function fromClaim(claimName: string): VolumeSource {
  return { persistentVolumeClaim: { claimName } };
}

export function rolledOut({ namespace, name }: Named, resource: string = "deployment.apps"): Check {
  return { kind: "rollout", object: { resource, namespace, name } };
}

/** The text of a program that runs in a pod, by default on the stock Node image. */
export function podScript(name: string, extension: string = "mjs"): string {
  return fs.readFileSync(path.join(packageRoot, "artifacts", "pod-scripts", `${name}.${extension}`), "utf8");
}
