// An add-on's objects say what its perimeter and its gate are.
import type { ChartRelease } from "../../adapters/upstream/charts/release";
import { ENFORCE, EXEMPT_NAMESPACE } from "../../model/cluster/pod-security";
import { NestorError } from "../../model/common/errors";
import { suggest } from "../../model/common/suggestion";
import { addonEndpointId, endpointOf } from "../../model/contract";
import { hasProxyLogin } from "../../model/contract/proxy";
import type { Perimeter, PhasePlan, Step } from "../../model/phase";
import { describeRef, keyOf, refOf, resourceOf, type KubeObject } from "../../model/phase/kube-object";
import type { LiveService } from "../../model/phase/live-objects";
import { outsidePerimeter } from "../../model/phase/perimeter";
import type { Addon, AddonUi } from "../../model/topology/addons";
import type { Topology } from "../../model/topology/types";
import { definedKinds } from "../../model/upstream/charts/kinds";
import { inNamespace } from "../../model/upstream/objects";
import { exposureOf } from "../bricks/exposure";
import { isHealthy, waitFor } from "../bricks/waits";
import { hookSteps, withRelease } from "./releases";

const GIVEN =
  /^(Secret|ConfigMap|ServiceAccount|PersistentVolumeClaim|NetworkPolicy|PriorityClass|(Cluster)?Role(Binding)?)$/;

const isNamespace = ({ kind }: KubeObject): boolean => kind === "Namespace";
const distinct = (values: readonly string[]): string[] => [...new Set(values)].sort();

function refuseRepeats({ name }: Addon, objects: readonly KubeObject[]): void {
  const seen = new Set<string>();
  const repeated = objects.map(refOf).find((ref) => seen.size === seen.add(keyOf(ref)).size);
  if (repeated) throw new NestorError(`The add-on ${name} declares the ${describeRef(repeated)} twice. Keep one.`);
}

function withLevel({ podSecurity }: Addon, namespace: KubeObject): KubeObject {
  const { labels } = namespace.metadata;
  const level = podSecurity ?? labels?.[ENFORCE] ?? "baseline";
  return { ...namespace, metadata: { ...namespace.metadata, labels: { ...labels, [ENFORCE]: level } } };
}

/** A twin of the UI's Service, of type NodePort, and the check that it answers. */
function exposed(
  topology: Topology,
  addon: Addon,
  ui: AddonUi,
  objects: readonly KubeObject[],
): ReturnType<typeof exposureOf> {
  const services = objects.filter(({ kind, metadata }) => kind === "Service" && metadata.namespace === addon.namespace);
  const service = services.find(({ metadata }) => metadata.name === ui.service) as LiveService | undefined;
  const { selector, ports = [], type = "ClusterIP" } = service?.spec ?? {};
  const port = ports.find((one) => one.port === ui.port);
  const fault = (text: string): NestorError =>
    new NestorError(`The add-on ${addon.name} names an interface, but ${text}`);
  if (!service) {
    const hint =
      services.length > 0
        ? suggest(
            ui.service,
            services.map(({ metadata }) => metadata.name),
          )
        : "Add it.";
    throw fault(`it has no Service ${ui.service} in ${addon.namespace}. ${hint}`);
  }
  if (!selector) throw fault(`the Service ${ui.service} selects no pods. Name one that does.`);
  if (!port)
    throw fault(
      `the Service ${ui.service} has no port ${ui.port}. Set port to one of: ${ports.map((one) => one.port).join(", ")}.`,
    );
  const id = addonEndpointId(addon, ui);
  if (type !== "ClusterIP" && hasProxyLogin(endpointOf(topology, id))) {
    throw fault(
      `the Service ${ui.service} is a ${type}, whose port would ask for no password. Make it a ClusterIP, or list ${id} in exposition.open.`,
    );
  }
  return exposureOf(topology, id, { selector, targetPort: port.targetPort ?? ui.port });
}

function perimeterOf(objects: readonly KubeObject[]): Perimeter {
  const namesOf = (kind: string): string[] =>
    distinct(objects.flatMap((object) => (object.kind === kind ? object.metadata.name : [])));
  const wholes = {
    namespaces: namesOf("Namespace"),
    crds: namesOf("CustomResourceDefinition"),
    storageClasses: namesOf("StorageClass"),
  };
  const strays = objects.filter((object) => outsidePerimeter(wholes, [object]).length > 0);
  return { ...wholes, labelled: distinct(strays.map(resourceOf)).map((resource) => ({ resource })) };
}

/** Helm's order. Its webhooks come after its workloads, which they would refuse while they have no pod. */
function stepsOf(objects: readonly KubeObject[], release: ChartRelease | undefined, seconds: number): Step[] {
  const step = (members: readonly KubeObject[]): Step[] =>
    members.length ? [{ kind: "objects", objects: members }] : [];
  const [pre, post] = (["pre", "post"] as const).map((stage) => (release ? hookSteps(release, stage) : [])) as [
    Step[],
    Step[],
  ];
  const isAmong = (some: readonly KubeObject[] = [], it: KubeObject): boolean =>
    some.some((one) => keyOf(refOf(one)) === keyOf(refOf(it)));
  // Under Helm, what a chart is pointed at, such as an `existingSecret`, is there before its hooks.
  const isGiven = (it: KubeObject): boolean =>
    release !== undefined && GIVEN.test(it.kind) && !isAmong(release.objects, it);
  const opening = objects.filter((it) => isNamespace(it) || isGiven(it) || isAmong(release?.crds, it));
  const defined = definedKinds(objects).map(resourceOf);
  const custom = objects.filter((object) => defined.includes(resourceOf(object)));
  const webhooks = objects.filter(({ kind }) => kind.endsWith("WebhookConfiguration"));
  const others = objects.filter((object) => ![...opening, ...custom, ...webhooks].includes(object));
  // Its custom resources wait for the operator whose webhook may have to admit them.
  const awaited = others.filter(({ kind }) => webhooks.length > 0 && custom.length > 0 && kind === "Deployment");
  const checks = awaited.map((object) => isHealthy(object, objects));
  const last = [...(checks.length > 0 ? [waitFor("definitions", checks, seconds)] : []), ...step(custom)];
  const areOfChart = release?.objects.some((object) => defined.includes(resourceOf(object)));
  return [
    // What it draws is kept before any object has it.
    ...step([...opening, ...(release ? [release.secret] : [])]),
    ...pre,
    ...step(others),
    ...step(webhooks),
    ...(areOfChart ? [...last, ...post] : [...post, ...last]),
  ];
}

/** `written` are the objects of its manifests. It makes its namespace, unless that is among the `taken`. */
export function addonPlan(
  topology: Topology,
  addon: Addon,
  { release, written }: { readonly release?: ChartRelease; readonly written: readonly KubeObject[] },
  taken: ReadonlySet<string>,
): PhasePlan {
  const { name, namespace, timeoutSeconds } = addon;
  const placed = inNamespace([...(release?.crds ?? []), ...(release?.objects ?? []), ...written], namespace);
  const withHooks = [...placed, ...(release?.record.hooks ?? [])];
  if (withHooks.length === 0)
    throw new NestorError(`The add-on ${name} has no object. Check its chart and its manifests.`);
  const others = withHooks.find((object) => isNamespace(object) && taken.has(object.metadata.name));
  if (others) {
    throw new NestorError(
      `The add-on ${name} declares the namespace ${others.metadata.name}, which is another's, and its rollback would wipe it. Take that object out.`,
    );
  }
  const isLacking =
    !taken.has(namespace) &&
    withHooks.some(({ metadata }) => metadata.namespace === namespace) &&
    !placed.some((object) => isNamespace(object) && object.metadata.name === namespace);
  const uis = addon.uis.map((ui) => exposed(topology, addon, ui, placed));
  const own = [
    ...(isLacking ? [{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }] : []),
    ...placed,
  ].map((object) => (isNamespace(object) ? withLevel(addon, object) : object));
  if (addon.podSecurity && !own.some(isNamespace) && namespace !== EXEMPT_NAMESPACE) {
    throw new NestorError(
      `The add-on ${name} sets pod_security, and creates no namespace. Give it one of its own, or set the key on the add-on that creates ${namespace}.`,
    );
  }
  const objects = [...own, ...uis.flatMap((ui) => ui.objects)];
  refuseRepeats(addon, objects);
  const plan = {
    perimeter: perimeterOf(objects),
    steps: stepsOf(objects, release, timeoutSeconds),
    gate: {
      checks: [...own.map((object) => isHealthy(object, own)), ...uis.flatMap(({ checks }) => checks)],
      timeoutSeconds,
    },
  };
  return release ? withRelease(plan, release) : plan;
}
