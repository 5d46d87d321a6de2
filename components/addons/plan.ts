// An add-on's objects say what its perimeter and its gate are.
import { NestorError } from "../../model/common/errors";
import { suggest } from "../../model/common/suggestion";
import { addonEndpointId } from "../../model/contract/addon-endpoints";
import type { Perimeter, PhasePlan, Step } from "../../model/phase";
import type { Check } from "../../model/phase/checks";
import { describeRef, refOf, resourceOf, type KubeObject } from "../../model/phase/kube-object";
import type { LiveService } from "../../model/phase/live-objects";
import { groupOf, outsidePerimeter } from "../../model/phase/perimeter";
import { keyOf } from "../../model/phase/ref-key";
import type { Addon, AddonUi } from "../../model/topology/addons";
import type { Topology } from "../../model/topology/types";
import { fieldAt, inNamespace, isCrd } from "../../model/upstream/objects";
import { exposureOf } from "../bricks/exposure";
import { hasCondition, waitFor } from "../bricks/waits";

const WORKLOADS = ["deployment.apps", "statefulset.apps", "daemonset.apps", "job.batch"];

const isNamespace = ({ kind }: KubeObject): boolean => kind === "Namespace";
const distinct = (values: readonly string[]): string[] => [...new Set(values)].sort();

function refuseRepeats({ name }: Addon, objects: readonly KubeObject[]): void {
  const seen = new Set<string>();
  const repeated = objects.map(refOf).find((ref) => seen.size === seen.add(keyOf(ref)).size);
  if (repeated) throw new NestorError(`The add-on ${name} declares the ${describeRef(repeated)} twice. Keep one.`);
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
  const { selector, ports = [] } = service?.spec ?? {};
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
  const exposure = exposureOf(topology, addonEndpointId(addon, ui));
  const spec = {
    type: "NodePort",
    selector,
    ports: [{ name: ui.protocol, port: ui.port, targetPort: port.targetPort ?? ui.port }],
  };
  return { ...exposure, objects: exposure.objects.map((twin) => ({ ...twin, spec })) };
}

function perimeterOf(objects: readonly KubeObject[]): Perimeter {
  const namesOf = (kind: string): string[] =>
    distinct(objects.flatMap((object) => (object.kind === kind ? object.metadata.name : [])));
  const wholes = {
    namespaces: namesOf("Namespace"),
    crdGroups: distinct(namesOf("CustomResourceDefinition").map(groupOf)),
    storageClasses: namesOf("StorageClass"),
  };
  const strays = objects.filter((object) => outsidePerimeter(wholes, [object]).length > 0);
  return { ...wholes, labelled: distinct(strays.map(resourceOf)).map((resource) => ({ resource })) };
}

function checkOf(object: KubeObject): Check {
  if (isCrd(object)) return hasCondition(object, "Established");
  if (object.kind === "APIService") return hasCondition(object, "Available");
  return { kind: WORKLOADS.includes(resourceOf(object)) ? "rollout" : "exists", object: refOf(object) };
}

/** `declared` is what its chart and manifests hold. It makes its namespace, unless that is among the `taken`. */
export function addonPlan(
  topology: Topology,
  addon: Addon,
  declared: readonly KubeObject[],
  taken: ReadonlySet<string>,
): PhasePlan {
  const { name, namespace, timeoutSeconds } = addon;
  const placed = inNamespace(declared, namespace);
  if (placed.length === 0)
    throw new NestorError(`The add-on ${name} has no object. Check its chart and its manifests.`);
  const others = placed.find((object) => isNamespace(object) && taken.has(object.metadata.name));
  if (others) {
    throw new NestorError(
      `The add-on ${name} declares the namespace ${others.metadata.name}, which is another's, and its rollback would wipe it. Take that object out.`,
    );
  }
  const isLacking =
    !taken.has(namespace) &&
    placed.some(({ metadata }) => metadata.namespace === namespace) &&
    !placed.some((object) => isNamespace(object) && object.metadata.name === namespace);
  const uis = addon.uis.map((ui) => exposed(topology, addon, ui, placed));
  const own = [
    ...(isLacking ? [{ apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } }] : []),
    ...placed,
  ];
  const objects = [...own, ...uis.flatMap((ui) => ui.objects)];
  refuseRepeats(addon, objects);

  // Its custom resources wait for their definitions, and for the operator whose webhook may have to admit them.
  const defined = objects
    .filter(isCrd)
    .map((crd) => `${fieldAt(crd, "spec", "names", "kind")}.${groupOf(crd.metadata.name)}`.toLowerCase());
  const custom = objects.filter((object) => defined.includes(resourceOf(object)));
  const first = objects.filter((object) => !custom.includes(object));
  const hasWebhook = first.some(({ kind }) => kind.endsWith("WebhookConfiguration"));
  const awaited = first.filter((object) => isCrd(object) || (hasWebhook && object.kind === "Deployment"));
  const later: Step[] = [
    waitFor("definitions", awaited.map(checkOf), timeoutSeconds),
    { kind: "objects", objects: custom },
  ];
  return {
    perimeter: perimeterOf(objects),
    steps: [{ kind: "objects", objects: first }, ...(custom.length > 0 ? later : [])],
    gate: { checks: [...own.map(checkOf), ...uis.flatMap(({ checks }) => checks)], timeoutSeconds },
  };
}
