import type { Check, Gate } from "./checks";
import type { EndpointSpec, Flow } from "./endpoint";
import type { Part, Sizing } from "./options";
import type { Password } from "./passwords";
import type { Recipe } from "./recipes";
import type { PlannedRelease } from "./releases";
import type { Upgrades } from "./upgrades";
import type { KubeObject, ObjectRef } from "./kube-object";
import type { Topology } from "../topology/types";

/** An upstream chart or manifest. None is copied into the project: each is fetched once into the cache. */
export interface Source {
  readonly id: string;
  readonly version: string;
  /** `chart` is one archive; `chart-files` is a chart that was never packaged, taken file by file. */
  readonly kind: "chart" | "chart-files" | "manifest";
  /** Where each file comes from, by its path in the cache. */
  readonly files: Readonly<Record<string, string>>;
  /** The SHA-256 of each file that the project has seen. A stack holds any other to the first that it mounts. */
  readonly sha256?: Readonly<Record<string, string>>;
  /** Files of our own that stand for a chart's dependencies, by their path in the chart. */
  readonly adds?: Readonly<Record<string, string>>;
  /** Its values schema points to others on the internet, so Helm could not apply it offline. */
  readonly remoteSchema?: boolean;
}

/** A call of the runner. `run` names a task. A task must be safe to repeat. */
export interface TaskCall {
  readonly run: string;
  /** JSON with no absolute path. It is kept in state, and the task runs again when it changes. */
  readonly input?: unknown;
}

export interface Task extends TaskCall {
  /** Unique in its phase, and kept in state. */
  readonly name: string;
  /** Runs with the same input when the task leaves the plan, behind the delete guard. */
  readonly undo?: string;
  /** Keeps what the task returns as a secret, which later steps of the phase read with `taskOutput(name)`. */
  readonly secretOutput?: boolean;
  /** Also runs again when a node is added or its machine is recreated. */
  readonly perHost?: boolean;
  /** Runs only when its input changes, and not for a repair. */
  readonly once?: boolean;
  /** The images that it builds. Later steps of the phase get them by the digests that it returns. */
  readonly images?: readonly string[];
  /** Waits for every phase that does not need this one, so that its failure holds none of them back. */
  readonly last?: boolean;
}

/** An upstream chart or manifest from the `sources` of a phase. */
export interface SourceUse {
  readonly source: string;
  readonly namespace: string;
  readonly release?: string;
  readonly values?: Readonly<Record<string, unknown>>;
  /** Edits or filters the rendered objects. */
  readonly adjust?: (objects: readonly KubeObject[]) => readonly KubeObject[];
}

/** Steps run in order. What one step holds runs at once, namespaces and CRDs first. */
export type Step =
  | { readonly kind: "objects"; readonly objects: readonly KubeObject[] }
  | ({ readonly kind: "source" } & SourceUse)
  | { readonly kind: "tasks"; readonly tasks: readonly Task[] }
  | ({ readonly kind: "wait"; readonly name: string } & Gate);

/** All that a phase may create, and so all that its rollback wipes. */
export interface Perimeter {
  /** Wiped whole, with the volumes of their claims. */
  readonly namespaces?: readonly string[];
  /** API groups whose CRDs and custom resources go. */
  readonly crdGroups?: readonly string[];
  /** The same for single CRDs, by name, where others may have some of that group. */
  readonly crds?: readonly string[];
  /** Storage classes whose claims and volumes go, in any namespace. */
  readonly storageClasses?: readonly string[];
  /** Kinds that it creates cluster-wide or in another's namespace. Only objects with the phase's label go. */
  readonly labelled?: readonly { readonly resource: string; readonly namespace?: string }[];
  /** The records of its charts that have hooks to run before the wipe. */
  readonly releases?: readonly ObjectRef[];
  /** Clears what it left on the nodes, once its objects are gone. */
  readonly nodeCleanup?: TaskCall;
}

export interface PhasePlan {
  readonly perimeter: Perimeter;
  readonly steps: readonly Step[];
  /** Marks the phase ready, and is probed on every later run. */
  readonly gate: Gate;
  /** Images that it needs and that no container of its objects names. */
  readonly extraImages?: readonly string[];
  /** The Python packages that its builds install, one list of pins for each image. */
  readonly wheels?: readonly (readonly string[])[];
  /** Filled in when its charts are rendered. */
  readonly releases?: readonly PlannedRelease[];
}

/** All that is particular to a phase. */
export interface PhaseDefinition {
  /** Kept in state: renaming a phase needs an alias. */
  readonly name: string;
  /** For a phase of the user's own. Built-in phases take their edges from the graph. */
  readonly needs?: readonly string[];
  readonly summary?: string;
  /** How far the tests take it. */
  readonly level?: string;
  /** Its image takes minutes to build, so the e2e suite leaves it to the slow one. */
  readonly slow?: true;
  /** Neither it nor its objects keep anything, so it may leave any stack once the topology no longer calls for it. */
  readonly holdsNoData?: true;
  /** References by id. A digest is that of the multi-architecture index, so one pin serves amd64 and arm64. */
  readonly images?: Readonly<Record<string, string>>;
  readonly builds?: readonly Recipe[];
  readonly sources?: readonly Source[];
  readonly tasks?: readonly { readonly name: string }[];
  /** What `without` can leave out of it, by name. */
  readonly parts?: Readonly<Record<string, Part>>;
  /** The parts, of any phase, that it can't do without. */
  readonly needsParts?: readonly string[];
  readonly sizes?: readonly Sizing[];
  /** The oldest minor that it runs on, such as 1.33. */
  readonly oldestKubernetes?: string;
  /** The Deployment that acts on each of its API groups. A gate that fails shows the end of its log. */
  readonly operators?: Readonly<Record<string, { readonly namespace: string; readonly name: string }>>;
  /** Merge patches that lift, before a rollback deletes these objects, what would keep their data. */
  readonly beforeWipe?: readonly { readonly object: ObjectRef; readonly patch: object }[];
  /** Undoes, when it is retired, what it set up outside the cluster. It must delete no data. */
  readonly onRetire?: TaskCall;
  /** The most that `scale` gives each Deployment whose plan reads `replicas.<name>`. */
  readonly maxReplicas?: Readonly<Record<string, number>>;
  /** Its databases in the shared PostgreSQL. */
  readonly databases?: readonly string[];
  /** Its namespaces into which Argo CD may deploy. */
  readonly takesApplications?: readonly string[];
  /** A namespace in which `audit` allows no token that never expires. */
  readonly tokenless?: string;
  /** Its Prometheus container, as `kubectl exec` takes it. A run's record asks it for the nodes' usage. */
  readonly prometheus?: readonly string[];
  /** What its operator makes at run time from an object of each kind. */
  readonly products?: Readonly<Record<string, (name: string, object: KubeObject) => KubeObject[]>>;
  endpoints?(topology: Topology): readonly EndpointSpec[];
  /** The generated secrets that `secrets rotate` may change, by name. */
  passwords?(topology: Topology): Readonly<Record<string, Password>>;
  flows?(topology: Topology): readonly Flow[];
  /** While one of these programs runs at another version than its plan has, the phase waits for `--upgrade`. */
  upgrades?(topology: Topology): Upgrades;
  /** Its monitors and alert rules. `monitoring` mounts them in its own namespace, whether this phase is mounted or not. */
  monitors?(topology: Topology): readonly Step[];
  /** What matters to an audit, but should hold no mount back. */
  audited?(topology: Topology): readonly Check[];
  /** Pure: the same topology always gives the same plan. */
  plan(topology: Topology): PhasePlan;
}
