import { REGISTRY, REGISTRY_PORTS } from "../../../model/phase/recipes";
import { image } from "../../../model/upstream/images";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { PhaseDefinition } from "../../../model/phase";
import { generatedSecret } from "../../../model/phase/placeholders";
import { fixedServiceAddress } from "../../../model/topology/addresses";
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
  type Container,
  type Workload,
} from "../../bricks/workload";
import { growth } from "../../bricks/sizes";
import { sizeOf, type Sizing } from "../../../model/phase/sizes";
import { forgetRoute, routeNodes } from "./tasks";

const registry = { namespace: REGISTRY.namespace, name: REGISTRY.service };
const CLAIM = "registry-pvc";
const { pull, push } = REGISTRY_PORTS;
const [DATA, SETTINGS] = ["/var/lib/registry", "/etc/registry"];

const SIZE: Sizing = {
  service: registry.name,
  defaults: { storage: "1Ti", cpu: "250m", memory: "512Mi", memoryLimit: "1Gi" },
  claims: () => `${registry.namespace}/${CLAIM}`,
};

function settingsOf(storage: object): string {
  return JSON.stringify({
    version: "0.1",
    log: { level: "warn", accesslog: { disabled: true } },
    storage: { filesystem: { rootdirectory: DATA }, ...storage },
    // Replicas sign upload URLs with the secret, so they must share it.
    http: { secret: generatedSecret("registry-http-secret") },
  });
}

const settings = {
  "config.yml": settingsOf({ delete: { enabled: true } }),
  "read-only.yml": settingsOf({ maintenance: { readonly: { enabled: true }, uploadpurging: { enabled: false } } }),
};

function program(topology: Topology, name: string, verb: string, file: keyof typeof settings = "config.yml"): Workload {
  return {
    ...registry,
    name,
    image: image(topology, "registry"),
    uid: 65532,
    command: ["registry", verb, `${SETTINGS}/${file}`],
    env: { OTEL_TRACES_EXPORTER: "none" },
    mounts: {
      data: { path: DATA, from: fromClaim(CLAIM) },
      settings: { path: SETTINGS, from: { secret: { secretName: registry.name } } },
    },
    resources: sizeOf(topology, SIZE),
  };
}

/**
 * A registry's login can't tell a reader from a writer, so three servers share the volume. All may call the one that
 * only reads, and the network policy keeps the builders' port to them. A port forward arrives on the pod's loopback,
 * where the operator finds a writer under the reader's port.
 */
function servers(topology: Topology): KubeObject {
  const listening = (address: string, workload: Workload, port?: string): Container => {
    const env = [
      { name: "OTEL_TRACES_EXPORTER", value: "none" },
      { name: "POD_IP", valueFrom: { fieldRef: { fieldPath: "status.podIP" } } },
      { name: "REGISTRY_HTTP_ADDR", value: address },
    ];
    const probe = port ? { httpGet: { path: "/v2/", port } } : undefined;
    return (podOf({ ...workload, probe, container: { env } }).containers as [Container])[0];
  };
  const reader = program(topology, registry.name, "serve", "read-only.yml");
  const writer = (name: string): Workload => ({
    ...program(topology, name, "serve"),
    resources: { ...reader.resources, cpu: "10m", memory: "32Mi" },
  });
  const containers = [
    listening(`$(POD_IP):${pull}`, { ...reader, ports: { http: pull } }, "http"),
    listening(`127.0.0.1:${pull}`, writer("operator")),
    listening(`:${push}`, { ...writer("builders"), ports: { push } }, "push"),
  ];
  const replicas = topology.replicas[registry.name];
  return deploymentOf({ ...reader, replicas, podAnnotations: restartOn(settings), pod: { containers } });
}

/** Builders have its address in their hosts file. */
function pushService({ network }: Topology): KubeObject {
  const service = serviceOf({ ...registry, name: REGISTRY.pushService }, registry.name, { push: REGISTRY.port });
  const clusterIP = fixedServiceAddress(network.serviceCidr, "registry-push");
  return { ...service, spec: { ...(service.spec as object), clusterIP } };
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
  // Another Service may get its address.
  onRetire: forgetRoute.call(),
  sizes: [SIZE],
  maxReplicas: { registry: 3 },
  // prettier-ignore
  endpoints: () => [
    { id: "registry", title: "Registry", purpose: "Container images; nodes pull from registry:80", rank: 4,
      namespace: "registry", service: "registry", port: 80, protocol: "http",
      variables: { REGISTRY: REGISTRY.alias, REGISTRY_PUSH: "{authority}" } },
  ],
  flows: () => [flow("image-pulls", "anywhere", pods(registry.namespace), pull)],
  plan(topology) {
    const objects = [
      ...closedNamespace(topology, registry.namespace),
      secretOf(registry, settings),
      claimOf(topology, { ...registry, name: CLAIM }, sizeOf(topology, SIZE).storage),
      servers(topology),
      pushService(topology),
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
            command: ["test", "-s", REGISTRY.hostsFile, "-a", "-s", REGISTRY.aliasFile],
          },
        ],
        timeoutSeconds: 240,
      },
    };
  },
};
