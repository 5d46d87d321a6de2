import { REGISTRY, type Architecture, type BuildSource, type ImageBuild } from "../../../model/phase/recipes";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { LivePod } from "../../../model/phase/live-objects";

export interface BuildOrder {
  readonly namespace: string;
  /** A rootless BuildKit pod with no command yet. */
  readonly pod: LivePod["spec"];
  readonly builds: readonly ImageBuild[];
}

const DEADLINE_SECONDS = 3600;
const CONTEXT = "/context";

function sourceArguments(source: BuildSource): string[] {
  if ("git" in source) return [`--opt=context=${source.git}`];
  return [`--local=context=${CONTEXT}`, `--local=dockerfile=${CONTEXT}`];
}

/** The Job `build-<image>`, which builds one image and pushes it, and the ConfigMap of its Dockerfile. */
export function buildJob({ namespace, pod }: BuildOrder, build: ImageBuild, architecture: Architecture): KubeObject[] {
  const source = build.sources[architecture];
  const metadata = { namespace, name: `build-${build.name}` };
  const containers = pod.containers.map((container) => ({
    ...container,
    command: ["buildctl-daemonless.sh", "build", "--frontend=dockerfile.v0", "--progress=plain"],
    args: [
      ...sourceArguments(source),
      `--output=type=image,name=${REGISTRY.host}/${build.name}:${build.tag},push=true`,
    ],
    env: [
      { name: "BUILDKITD_FLAGS", value: "--oci-worker-no-process-sandbox" },
      // By default the daemon has two seconds to start.
      { name: "BUILDCTL_CONNECT_RETRIES_MAX", value: "100" },
    ],
    // One file, since a mounted ConfigMap's folder holds links.
    volumeMounts: [
      ...(container.volumeMounts ?? []),
      { name: "context", mountPath: `${CONTEXT}/Dockerfile`, subPath: "Dockerfile" },
    ],
  }));
  const volumes = [...(pod.volumes ?? []), { name: "context", configMap: { name: metadata.name } }];
  const spec = {
    backoffLimit: 1,
    activeDeadlineSeconds: DEADLINE_SECONDS,
    template: { spec: { ...pod, restartPolicy: "Never", containers, volumes } },
  };
  return [
    {
      apiVersion: "v1",
      kind: "ConfigMap",
      metadata,
      data: { Dockerfile: "dockerfile" in source ? source.dockerfile : "" },
    },
    { apiVersion: "batch/v1", kind: "Job", metadata, spec },
  ];
}
