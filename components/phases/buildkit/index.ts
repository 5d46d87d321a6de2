import type { PhaseDefinition } from "../../../model/phase";
import { BUILDER_SETTINGS, BUILDKITD, rootlessBuilder } from "./builder";
import { flow, ofBuilder, pods } from "../../bricks/flows";
import { manifest, serviceOf } from "../../bricks/manifests";
import { closedNamespace } from "../../bricks/network-policy";
import { deploymentOf, restartOn, rolledOut } from "../../bricks/workload";
import { buildImages } from "./builds";

const { namespace, name, port } = BUILDKITD;
const daemon = { namespace, name };

export const phase: PhaseDefinition = {
  name: "buildkit",
  level: "API",
  images: { buildkit: "docker.io/moby/buildkit:v0.19.0-rootless" },
  tasks: [buildImages],
  maxReplicas: { buildkitd: 3 },
  flows: () => [...ofBuilder(namespace), flow("builds", [], pods(namespace), port)],
  plan(topology) {
    const objects = [
      ...closedNamespace(topology, namespace, "privileged"),
      manifest("ConfigMap", daemon, { data: BUILDER_SETTINGS }),
      deploymentOf({
        ...daemon,
        ...rootlessBuilder(topology, name),
        replicas: topology.replicas[name],
        // The port asks for no login: the network policy is what keeps it to the runner.
        args: [`--addr=tcp://0.0.0.0:${port}`, "--oci-worker-no-process-sandbox"],
        ports: { grpc: port },
        probe: { exec: { command: ["buildctl", `--addr=tcp://127.0.0.1:${port}`, "debug", "workers"] } },
        podAnnotations: restartOn(BUILDER_SETTINGS),
      }),
      serviceOf(daemon, name, { grpc: port }),
    ];
    return {
      perimeter: { namespaces: [namespace] },
      steps: [{ kind: "objects", objects }],
      gate: { checks: [rolledOut(daemon)], timeoutSeconds: 300 },
    };
  },
};
