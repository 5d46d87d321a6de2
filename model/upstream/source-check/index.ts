import type { Verdict } from "../../phase/checks";
import { endpointsOf } from "../../contract";
import { image, pinnedReferences, pinOf } from "../images";
import { describeRef, keyOf, refOf, type KubeObject } from "../../phase/kube-object";
import { outsidePerimeter } from "../../phase/perimeter";
import type { PhasePlan } from "../../phase";
import { ownObjects } from "../../phase/plan-contents";
import type { Topology } from "../../topology/types";
import { fieldAt, isCrd, qualified } from "../objects";
import { mappingsWith, podTemplateOf, World, type Labels } from "./world";

export interface ExpandedPhase {
  readonly name: string;
  readonly plan: PhasePlan;
  /** What its sources gave. */
  readonly upstream: readonly KubeObject[];
}

interface Subject extends ExpandedPhase {
  readonly topology: Topology;
  readonly objects: readonly KubeObject[];
  readonly world: World;
}

function objectsOf({ plan, upstream }: ExpandedPhase): KubeObject[] {
  const createdOnce = plan.steps
    .flatMap((step) => (step.kind === "tasks" ? step.tasks : []))
    .flatMap(({ run, input }) => (run === "create-once" ? [fieldAt(input, "object") as KubeObject] : []));
  return [...ownObjects(plan), ...createdOnce, ...upstream];
}

function on(object: KubeObject, problems: readonly string[]): string[] {
  return problems.map((problem) => `${describeRef(refOf(object))}: ${problem}`);
}

function perimeter({ plan, objects }: Subject): string[] {
  const keys = objects.map((object) => keyOf(refOf(object)));
  return [
    ...outsidePerimeter(plan.perimeter, objects).map((object) => `a rollback would leave ${object}`),
    ...objects.flatMap((object, index) =>
      on(object, keys.indexOf(keyOf(refOf(object))) < index ? ["declared twice"] : []),
    ),
  ];
}

function gate({ plan, world }: Subject): string[] {
  const checks = [...plan.gate.checks, ...plan.steps.flatMap((step) => (step.kind === "wait" ? step.checks : []))];
  return checks.flatMap((check) => ("object" in check ? world.lacks(check.object) : []));
}

function contract({ name, topology, world }: Subject): string[] {
  const endpoints = endpointsOf(topology).filter(({ phase }) => phase === name);
  return endpoints.flatMap(({ namespace, service, port, auth, target }) => [
    ...world.lacksPort({ resource: "service", namespace, name: service }, port),
    ...(target ? world.lacksPods(namespace, target.selector, [target.containerPort]) : []),
    ...(auth.kind === "password" ? world.lacksKey({ resource: "secret", namespace, name: auth.secret }, auth.key) : []),
    ...(auth.kind === "token" ? world.lacks({ resource: "serviceaccount", namespace, name: auth.serviceAccount }) : []),
  ]);
}

/** A policy that selects no pod, or opens a port that none has, would leave the flow shut without a word. */
function policies({ plan, world }: Subject): string[] {
  return ownObjects(plan).flatMap((policy) => {
    if (policy.kind !== "NetworkPolicy") return [];
    const selector = (fieldAt(policy, "spec", "podSelector", "matchLabels") ?? {}) as Labels;
    const ports = mappingsWith(fieldAt(policy, "spec", "ingress"), "port").map(({ port }) => port);
    if (ports.length + Object.keys(selector).length === 0) return [];
    return on(policy, world.lacksPods(policy.metadata.namespace, selector, ports));
  });
}

/** The fields by which a pod names a Secret or a ConfigMap. */
const REFERENCES = {
  secretKeyRef: "secret",
  secretRef: "secret",
  secret: "secret",
  configMapKeyRef: "configmap",
  configMapRef: "configmap",
  configMap: "configmap",
};

function secrets({ objects, world }: Subject): string[] {
  return objects.flatMap((object) => {
    const problems = Object.entries(REFERENCES).flatMap(([field, resource]) =>
      mappingsWith(podTemplateOf(object), field).flatMap((holder) => {
        const { name, secretName, key, optional } = holder[field] as Record<string, string | undefined>;
        const ref = { resource, namespace: object.metadata.namespace, name: name ?? secretName ?? "" };
        if (optional) return [];
        return key ? world.lacksKey(ref, key) : world.lacks(ref);
      }),
    );
    return on(object, problems);
  });
}

export function imagesNamedBy(objects: readonly KubeObject[]): string[] {
  const named = mappingsWith(
    objects.filter((object) => !isCrd(object)),
    "image",
  ).map((mapping) => mapping.image);
  return [...new Set(named.filter((reference) => typeof reference === "string").map(qualified))];
}

/** A pinned image under another tag means that the pin and the source have drifted apart. */
function images({ topology, plan, upstream }: Subject): string[] {
  const isOverridden = plan.steps.some((step) => step.kind === "source" && step.source in topology.chartValues);
  return (isOverridden ? [] : imagesNamedBy(upstream)).flatMap((reference) => {
    const pins = [...pinnedReferences()].filter(([, pinned]) => reference.startsWith(`${pinOf(pinned).repository}:`));
    const isStale = pins.length > 0 && !pins.some(([id]) => image(topology, id) === reference);
    return isStale
      ? [`${reference} is not the pinned ${pins.map(([, pinned]) => pinOf(pinned).tag).join(" or ")}`]
      : [];
  });
}

const RULES: readonly (readonly [rule: (subject: Subject) => string[], id: string, whenItHolds: string])[] = [
  [perimeter, "perimeter", "every object lies inside it"],
  [gate, "gate", "all that it waits for is produced"],
  [contract, "contract", "its endpoints' services, ports, pods and logins are produced"],
  [policies, "policies", "each selects pods that have its ports"],
  [secrets, "secrets", "every Secret, ConfigMap and key that a pod reads is produced"],
  [images, "images", "each that the table knows is pinned"],
];

export function verdictOn(id: string, problems: readonly string[], whenNone: string): Verdict {
  const detail = [...new Set(problems)].join("; ");
  return detail ? { id, status: "fail", detail } : { id, status: "ok", detail: whenNone };
}

/** Judges whether what the phases rely on is really produced, by themselves, their sources or their operators. */
export function checkPhases(topology: Topology, phases: readonly ExpandedPhase[]): Verdict[] {
  const world = new World(phases.flatMap(objectsOf));
  return phases.flatMap((phase) => {
    const subject = { ...phase, topology, objects: objectsOf(phase), world };
    return RULES.map(([rule, id, whenItHolds]) => verdictOn(`${phase.name}/${id}`, rule(subject), whenItHolds));
  });
}
