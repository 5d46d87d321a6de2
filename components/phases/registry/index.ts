import { REGISTRY } from "../../../model/phase/recipes";
import { image } from "../../../model/upstream/images";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import { generatedSecret } from "../../../model/phase/placeholders";
import type { Topology } from "../../../model/topology/types";
import { flow, pods } from "../../bricks/flows";
import { claimOf, manifest, secretOf, serviceOf } from "../../bricks/manifests";
import { closedNamespace } from "../../bricks/network-policy";
import {
  besidePodsOf,
  deploymentOf,
  restartOn,
  fromClaim,
  podOf,
  rolledOut,
  type Workload,
} from "../../bricks/workload";
import { growth } from "../../bricks/sizes";
import { sizeOf, type Sizing } from "../../../model/phase/sizes";
import { forgetRoute, routeNodes } from "./tasks";

const registry = { namespace: REGISTRY.namespace, name: REGISTRY.service };
const CLAIM = "registry-pvc";
const PORT = 5000;
const [DATA, SETTINGS] = ["/var/lib/registry", "/etc/registry"];

const SIZE: Sizing = {
  service: registry.name,
  defaults: { storage: "1Ti", cpu: "250m", memory: "512Mi", memoryLimit: "1Gi" },
  claims: () => `${registry.namespace}/${CLAIM}`,
};

const settings = JSON.stringify({
  version: "0.1",
  log: { level: "warn", accesslog: { disabled: true } },
  storage: { filesystem: { rootdirectory: DATA }, delete: { enabled: true } },
  // Replicas sign upload URLs with the secret, so they must share it.
  http: { addr: `:${PORT}`, secret: generatedSecret("registry-http-secret") },
});

function program(topology: Topology, name: string, ...args: string[]): Workload {
  return {
    ...registry,
    name,
    image: image(topology, "registry"),
    uid: 65532,
    command: ["registry", ...args, `${SETTINGS}/config.yml`],
    env: { OTEL_TRACES_EXPORTER: "none" },
    mounts: {
      data: { path: DATA, from: fromClaim(CLAIM) },
      settings: { path: SETTINGS, from: { secret: { secretName: registry.name } } },
    },
    resources: sizeOf(topology, SIZE),
  };
}

/** Suspended, since collecting during a push can corrupt that image. */
function garbageCollection(topology: Topology): KubeObject {
  const name = "registry-gc";
  const pod = {
    ...podOf(program(topology, name, "garbage-collect")),
    ...besidePodsOf(registry.name),
    restartPolicy: "Never",
  };
  const jobTemplate = { spec: { backoffLimit: 1, template: { spec: pod } } };
  return manifest(
    "CronJob",
    { ...registry, name },
    { spec: { schedule: "17 3 1 * *", suspend: true, concurrencyPolicy: "Forbid", jobTemplate } },
  );
}

export const phase: PhaseDefinition = {
  name: "registry",
  level: "Run",
  images: {
    registry:
      "docker.io/library/registry:3.1.1@sha256:85347ed2ecde64161c7a4788a4d7d3dcc9d6f86f7be95834022e3c6a423a945a",
  },
  tasks: [routeNodes, forgetRoute],
  sizes: [SIZE],
  maxReplicas: { registry: 3 },
  // prettier-ignore
  endpoints: () => [
    { id: "registry", title: "Registry", purpose: "Container images; nodes pull from registry:80", rank: 4,
      namespace: "registry", service: "registry", port: 80, protocol: "http", variables: { REGISTRY: "{authority}" } },
  ],
  flows: () => [flow("image-pulls", "anywhere", pods(registry.namespace), PORT)],
  plan(topology) {
    const objects = [
      ...closedNamespace(topology, registry.namespace),
      secretOf(registry, { "config.yml": settings }),
      claimOf(topology, { ...registry, name: CLAIM }, sizeOf(topology, SIZE).storage),
      deploymentOf({
        ...program(topology, registry.name, "serve"),
        replicas: topology.replicas[registry.name],
        ports: { http: PORT },
        probe: { httpGet: { path: "/v2/", port: "http" } },
        podAnnotations: restartOn(settings),
      }),
      serviceOf(registry, registry.name, { http: REGISTRY.port }),
      garbageCollection(topology),
    ];
    return {
      perimeter: { namespaces: [registry.namespace], nodeCleanup: forgetRoute.call() },
      steps: [
        { kind: "objects", objects },
        { kind: "tasks", tasks: [{ name: "nodes", ...routeNodes.call(), perHost: true }] },
        ...growth(topology, SIZE),
      ],
      gate: {
        checks: [
          rolledOut(registry),
          {
            kind: "on-nodes",
            description: `${REGISTRY.host} answers`,
            command: ["curl", "-fsS", "--noproxy", "*", "--max-time", "3", `http://${REGISTRY.host}/v2/`],
          },
          {
            kind: "on-nodes",
            description: `containerd may pull from ${REGISTRY.host} over HTTP`,
            command: ["test", "-s", REGISTRY.hostsFile],
          },
        ],
        timeoutSeconds: 240,
      },
    };
  },
};
