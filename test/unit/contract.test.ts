// The endpoints contract against what the phases create, both ways.
import { exposureOf } from "../../components/bricks/exposure";
import { plansOf } from "../../components/catalogue";
import { contractOf, endpointsOf, EXPOSED_LABEL, nodePortServiceOf } from "../../model/contract";
import { proxyNameOf } from "../../model/contract/proxy";
import { PHASE_NAMES, phasesOn } from "../../model/topology/graph";
import type { KubeObject, ObjectMetadata } from "../../model/phase/kube-object";
import type { PhasePlan } from "../../model/phase";
import { ownObjects } from "../../model/phase/plan-contents";
import { topologyOf } from "../support/topology";
import type { LiveService } from "../../model/phase/live-objects";

const PROD = { target_kind: "prod", nodes: [{ name: "cp1", roles: ["control", "worker"], address: "10.0.0.1" }] };

/** Services that only the platform's own pods use. */
const PRIVATE_SERVICES = ["buildkit/buildkitd", "registry/registry-push"];

/** An operator creates these. With those of upstream sources, `artifact check-sources` and the gates vouch for them. */
const BY_OPERATOR = ["s3-datalake-ceph"];

interface Pod {
  metadata?: Partial<ObjectMetadata>;
  spec: { containers?: { ports?: { containerPort: number; hostPort?: number }[] }[] };
}
type Manifest = KubeObject & { spec: LiveService["spec"] & { template?: Pod } };

const manifestsOf = (plan: PhasePlan) => ownObjects(plan) as Manifest[];
const nameOf = ({ metadata }: Manifest) => `${metadata.namespace}/${metadata.name}`;
const portsOf = (pod: Pod) => (pod.spec.containers ?? []).flatMap(({ ports = [] }) => ports);
const selects = (selector: object, pod: Pod) =>
  Object.entries(selector).every(([key, value]) => pod.metadata?.labels?.[key] === value);

test("entries have unique ids, real phases, and host ports that clash with nothing", () => {
  const entries = contractOf(topologyOf());
  const hostPorts = entries.flatMap(({ target }) => target?.hostPort ?? []);
  expect(new Set(entries.map(({ id }) => id)).size).toBe(entries.length);
  expect(entries.filter(({ phase }) => !PHASE_NAMES.includes(phase))).toEqual([]);
  expect(new Set(hostPorts).size).toBe(hostPorts.length);
  expect(hostPorts.filter((port) => port <= 1023 || (port >= 30_000 && port <= 32_767))).toEqual([]);
});

describe.each([
  ["local-path", "nodeport", "bench"],
  ["local-path", "hostport", "bench"],
  ["local-path", "hostport", "prod"],
  ["local-path", "none", "prod"],
  ["local-path", "nodeport", "prod"],
  ["ceph", "nodeport", "bench"],
] as const)("on %s, in %s mode, on %s", (backend, mode, kind) => {
  const layers = phasesOn(backend).filter(
    (name) => !["machines", "bootstrap", "hardening", "backup-schedule", "watch"].includes(name),
  );
  const topology = topologyOf({ ...(kind === "prod" && PROD), storage: { backend }, exposition: { mode }, layers });
  const plans = plansOf(topology);
  const endpoints = endpointsOf(topology).filter(({ phase }) => plans.has(phase));
  const objects = [...plans.values()].flatMap(manifestsOf);
  const services = objects.filter(({ kind }) => kind === "Service");
  const pods = objects
    .filter(({ spec }) => spec?.template?.spec?.containers)
    .map(({ metadata, spec }) => ({ ...spec.template!, namespace: metadata.namespace }));

  test.each(endpoints)("the phase $phase provides $id", (endpoint) => {
    const plan = plans.get(endpoint.phase)!;
    const own = manifestsOf(plan);
    const service = own.find(
      (it) => it.kind === "Service" && nameOf(it) === `${endpoint.namespace}/${endpoint.service}`,
    );
    const exposure = exposureOf(topology, endpoint.id);
    expect(own).toEqual(expect.arrayContaining([...exposure.objects]));
    expect(plan.gate.checks).toEqual(expect.arrayContaining([...exposure.checks]));
    if (!service) {
      expect(BY_OPERATOR.includes(endpoint.id) || plan.steps.some(({ kind }) => kind === "source")).toBe(true);
      expect(endpoint.target?.hostPort).toBeUndefined();
      return;
    }
    expect(service.spec.ports).toContainEqual(expect.objectContaining({ port: endpoint.port }));
    if (endpoint.auth.kind === "password") {
      const { secret, key } = endpoint.auth;
      expect(own.find((it) => it.kind === "Secret" && it.metadata.name === secret)?.stringData).toHaveProperty([key]);
    }
    if (!endpoint.target) return;
    const { selector, containerPort } = endpoint.target;
    const behind = pods.filter((pod) => pod.namespace === endpoint.namespace && selects(selector, pod));
    const port = behind.flatMap(portsOf).filter((it) => it.containerPort === containerPort);
    expect(port.map(({ hostPort }) => hostPort)).toEqual([exposure.hostPort]);
  });

  test("every Service that a phase declares is in the contract", () => {
    const known = endpoints.flatMap((it) =>
      [it.service, nodePortServiceOf(it), proxyNameOf(it)].map((name) => `${it.namespace}/${name}`),
    );
    expect(services.map(nameOf).filter((name) => ![...known, ...PRIVATE_SERVICES].includes(name))).toEqual([]);
  });

  test("nothing is open to the outside but what the contract exposes, labelled and with no node port pinned", () => {
    const open = services.filter(({ spec }) => (spec.type ?? "ClusterIP") !== "ClusterIP");
    const routed = (route: string) => endpoints.filter((endpoint) => endpoint.route === route);
    expect(open.map(({ metadata }) => metadata.labels?.[EXPOSED_LABEL]).sort()).toEqual(
      routed("nodeport")
        .map(({ id }) => id)
        .sort(),
    );
    expect(open.flatMap(({ spec }) => spec.ports ?? []).filter(({ nodePort }) => nodePort)).toEqual([]);

    const labelled = pods.filter(({ metadata }) => metadata?.labels?.[EXPOSED_LABEL]);
    const hostPorts = (among: Pod[]) =>
      among
        .flatMap(portsOf)
        .flatMap(({ hostPort }) => hostPort ?? [])
        .sort();
    expect(hostPorts(pods)).toEqual(
      routed("hostport")
        .map(({ target }) => target!.hostPort)
        .sort(),
    );
    expect(hostPorts(labelled)).toEqual(hostPorts(pods));
    expect(open.length + labelled.length > 0).toBe(mode !== "none");
  });
});

test("an ingress policy opens the container's port to any source", () => {
  const policy = exposureOf(topologyOf(), "argocd-ui").objects.find(({ kind }) => kind === "NetworkPolicy");
  expect(policy).toHaveProperty("spec.ingress", [{ ports: [{ protocol: "TCP", port: 8080 }] }]);
});
