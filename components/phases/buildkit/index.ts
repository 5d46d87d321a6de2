import type { PhaseDefinition } from "../../../model/phase";
import { builderSettings, BUILDKITD, rootlessBuilder } from "./builder";
import { flow, ofBuilder, pods } from "../../bricks/flows";
import { manifest, serviceOf } from "../../bricks/manifests";
import { closedNamespace } from "../../bricks/network-policy";
import { deploymentOf, restartOn, rolledOut } from "../../bricks/workload";
import { buildImages } from "./builds";
import { allowUserNamespaces } from "./user-namespaces";

const { namespace, name, port } = BUILDKITD;
const daemon = { namespace, name };

export const phase: PhaseDefinition = {
  name: "buildkit",
  level: "Run",
  images: { buildkit: "docker.io/moby/buildkit:v0.35.1-rootless" },
  tasks: [buildImages, allowUserNamespaces],
  maxReplicas: { buildkitd: 3 },
  flows: (topology) => [...ofBuilder(topology, namespace), flow("builds", [], pods(namespace), port)],
  plan(topology) {
    const settings = builderSettings(topology.site);
    const objects = [
      ...closedNamespace(topology, namespace, "privileged"),
      manifest("ConfigMap", daemon, { data: settings }),
      deploymentOf({
        ...daemon,
        ...rootlessBuilder(topology, { configMap: { name } }),
        replicas: topology.replicas[name],
        // The port asks for no login: the network policy is what keeps it to the runner.
        args: [`--addr=tcp://0.0.0.0:${port}`, "--oci-worker-no-process-sandbox"],
        ports: { grpc: port },
        probe: { exec: { command: ["buildctl", `--addr=tcp://127.0.0.1:${port}`, "debug", "workers"] } },
        podAnnotations: restartOn(settings),
      }),
      serviceOf(daemon, name, { grpc: port }),
    ];
    return {
      perimeter: { namespaces: [namespace] },
      steps: [
        { kind: "tasks", tasks: [{ name: "user-namespaces", ...allowUserNamespaces.call(), perHost: true }] },
        { kind: "objects", objects },
      ],
      gate: { checks: [rolledOut(daemon)], timeoutSeconds: 300 },
    };
  },
};
