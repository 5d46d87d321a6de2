import { GITEA } from "../../../model/phase/gitea";
import { REGISTRY } from "../../../model/phase/recipes";
import { image } from "../../../model/upstream/images";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import { taskOutput } from "../../../model/phase/placeholders";
import type { Topology } from "../../../model/topology/types";
import { asRegistryWriter, BUILDKITD } from "../buildkit/builder";
import { flow, ofBuilder, pods } from "../../bricks/flows";
import { claimOf, secretOf } from "../../bricks/manifests";
import { closedNamespace } from "../../bricks/network-policy";
import { growth } from "../../bricks/sizes";
import { sizeOf, type Sizing } from "../../../model/phase/sizes";
import { deploymentOf, fromClaim, LOCKED_DOWN, rolledOut } from "../../bricks/workload";
import { runnerToken, unregister } from "./tasks";

const runner = { namespace: "gitea-runner", name: "gitea-runner" };
const TOKEN_TASK = "registration-token";
/** Its name in Gitea, and what a workflow's `runs-on` says. */
const LABEL = "nestor";
const [DATA, TOOLS] = ["/data", "/tools"];

const SIZE: Sizing = {
  service: runner.name,
  defaults: { storage: "5Gi", cpu: "50m", memory: "128Mi", memoryLimit: "1Gi" },
  claims: () => `${runner.namespace}/${runner.name}`,
};

/** Jobs run in the runner's own container and hand builds to BuildKit, so there is no Docker socket to give away. */
function deployment(topology: Topology): KubeObject {
  const copyClient = {
    name: "buildctl",
    image: image(topology, "buildkit"),
    command: ["cp", "/usr/bin/buildctl", TOOLS],
    volumeMounts: [{ name: "tools", mountPath: TOOLS }],
    securityContext: LOCKED_DOWN,
  };
  return deploymentOf({
    ...runner,
    image: image(topology, "gitea-runner"),
    uid: 1000,
    env: {
      GITEA_INSTANCE_URL: `http://${GITEA.service}.${topology.gitea.namespace}`,
      GITEA_RUNNER_NAME: LABEL,
      GITEA_RUNNER_LABELS: `${LABEL}:host`,
      GITEA_RUNNER_REGISTRATION_TOKEN: { secret: runner.name, key: "token" },
      BUILDKIT_HOST: `tcp://${BUILDKITD.name}.${BUILDKITD.namespace}:${BUILDKITD.port}`,
      REGISTRY: REGISTRY.host,
      HOME: DATA,
      PATH: `${TOOLS}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`,
    },
    mounts: { data: { path: DATA, from: fromClaim(runner.name) }, tools: { path: TOOLS }, tmp: { path: "/tmp" } },
    // Written once Gitea has accepted it.
    probe: { exec: { command: ["test", "-s", `${DATA}/.runner`] } },
    resources: sizeOf(topology, SIZE),
    pod: { ...asRegistryWriter(topology), initContainers: [copyClient] },
  });
}

export const phase: PhaseDefinition = {
  name: "gitea-runner",
  level: "API",
  images: { "gitea-runner": "docker.io/gitea/act_runner:0.6.1" },
  tasks: [runnerToken, unregister],
  sizes: [SIZE],
  flows: (topology) => [
    flow("git", [runner.namespace], pods(topology.gitea.namespace), GITEA.port),
    ...ofBuilder(topology, runner.namespace),
    flow("builds", [runner.namespace], pods(BUILDKITD.namespace), BUILDKITD.port),
  ],
  plan(topology) {
    const token = { ...runnerToken.call({ name: LABEL }, unregister), secretOutput: true };
    const objects = [
      ...closedNamespace(topology, runner.namespace),
      secretOf(runner, { token: taskOutput(TOKEN_TASK) }),
      claimOf(topology, runner, sizeOf(topology, SIZE).storage),
      deployment(topology),
    ];
    return {
      perimeter: { namespaces: [runner.namespace] },
      steps: [
        { kind: "tasks", tasks: [{ name: TOKEN_TASK, ...token }] },
        { kind: "objects", objects },
        ...growth(topology, SIZE),
      ],
      gate: { checks: [rolledOut(runner)], timeoutSeconds: 300 },
    };
  },
};
