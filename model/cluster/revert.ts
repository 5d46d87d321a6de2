// The plan that takes a phase back to an earlier one, and what refuses that.
import { isDeepStrictEqual } from "node:util";
import { Refusal } from "../common/errors";
import { crdNamed } from "../engine/crds";
import { outlivesRetirement } from "../engine/scope";
import type { PhasePlan, Step } from "../phase";
import { describeRef, keyOf, refOf, type KubeObject } from "../phase/kube-object";
import { imagesIn, ownObjects, withObjects } from "../phase/plan-contents";
import { phaseNamed } from "../phase/registry";
import { holdsData, isStatelessKind } from "../phase/stateless";
import { fieldAt, isCrd } from "../upstream/objects";
import { withField } from "./take-over";

const CLAIM_SIZE = ["spec", "resources", "requests", "storage"];

/** Programs that rewrite their data for a new version, by the last part of their image's name. */
const DATABASES = new RegExp(
  "^(postgres(ql)?|postgis|pgvector|timescaledb(-ha)?|mysql|mariadb|percona-server|mongo(db)?|redis|valkey|etcd|" +
    "elasticsearch|opensearch|clickhouse(-server)?|cassandra|cockroach|couchdb|influxdb|neo4j|rabbitmq|kafka|" +
    "ceph|gitea|grafana|dagster(-celery-k8s)?|marquez)$",
);

/** The names of a CRD's versions, with the one that is stored. */
function versionsOf(crd: KubeObject): { name: string; storage?: boolean }[] {
  const versions = (fieldAt(crd, "spec", "versions") ?? []) as { name: string; storage?: boolean }[];
  return versions.map(({ name, storage }) => ({ name, storage: storage === true }));
}

/** Without the schemas of its CRDs, which are too large for state. */
export function recordedForm(plan: PhasePlan): PhasePlan {
  return withObjects(plan, (object) =>
    isCrd(object) ? { ...crdNamed(object.metadata.name), spec: { versions: versionsOf(object) } } : object,
  );
}

/** Every value at or below a key that names an image or a version, as in `image.tag` or `imageCatalogRef.major`. */
function versionFields(value: unknown, counts: boolean = false): string[] {
  if (typeof value !== "object" || value === null) return counts ? [String(value)] : [];
  return Object.entries(value)
    .filter(([key]) => !/^apiVersion$|pull(Policy|Secret)/i.test(key))
    .flatMap(([key, child]) => versionFields(child, counts || /image|version/i.test(key)));
}

/** What decides the format of the data that an object keeps. */
function dataFormatOf(phase: string, object: KubeObject): string[] {
  if (isCrd(object)) return versionsOf(object).map(({ name, storage }) => (storage ? `${name} (stored)` : name));
  if (!isStatelessKind(object)) return versionFields(object.spec);
  // A phase with a database in the shared PostgreSQL migrates it when it starts.
  const migrates = (image: string): boolean =>
    Boolean(phaseNamed(phase)?.databases?.length) || DATABASES.test(image.split("/").at(-1)?.split(/[:@]/)[0] ?? "");
  return imagesIn([object]).filter(migrates);
}

export interface RevertPlans {
  /** What the phase goes back to, and what the last run applied, both as they were recorded. */
  readonly held: PhasePlan;
  readonly applied: PhasePlan;
  readonly inFile: PhasePlan;
  /** The objects that state has. The last run may have stopped before some, or the API refused them. */
  readonly mounted: readonly KubeObject[];
  /** What the other phases declare now. An object that has moved to one of them stays there. */
  readonly ofOthers: readonly KubeObject[];
}

const byKey = (plan: PhasePlan): Map<string, KubeObject> =>
  new Map(ownObjects(plan).map((object) => [keyOf(refOf(object)), object]));

function refuseMigrated(phase: string, held: KubeObject, now: KubeObject): void {
  const [from, to] = [held, now].map((object) => dataFormatOf(phase, object)) as [string[], string[]];
  if (from.length === 0 || isDeepStrictEqual(from, to)) return;
  throw new Refusal(
    `the ${describeRef(refOf(held))} went from ${from.join(", ")} to ${to.join(", ") || "another program"}, which may ` +
      `have migrated its data, so ${phase} is not reverted. Fix it forward, or restore a backup. If you know that ` +
      `nothing was migrated, put the former version back in the file, and run \`nestor up --only ${phase}\`.`,
  );
}

/** The earlier plan, but for what can't go back: data objects that came since stay, as do claims' sizes and CRDs. */
export function revertedPlan(phase: string, plans: RevertPlans): PhasePlan {
  const { applied, inFile, mounted } = plans;
  const moved = new Set(plans.ofOthers.map((object) => keyOf(refOf(object))));
  const held = withObjects(plans.held, (object) => (moved.has(keyOf(refOf(object))) ? [] : object));
  const [before, now, declared] = [byKey(held), byKey(applied), byKey(inFile)];
  const existing = new Map(mounted.map((object) => [keyOf(refOf(object)), object]));
  for (const [key, object] of before) refuseMigrated(phase, object, now.get(key) ?? object);
  const whole = (object: KubeObject): KubeObject => {
    const key = keyOf(refOf(object));
    const size = object.kind === "PersistentVolumeClaim" && fieldAt(existing.get(key), ...CLAIM_SIZE);
    if (typeof size === "string" && size !== fieldAt(object, ...CLAIM_SIZE))
      return withField(object, CLAIM_SIZE, size) as KubeObject;
    if (!isCrd(object)) return object;
    const crd = declared.get(key);
    if (!crd) throw new Refusal(`state keeps no schema of the CRD ${object.metadata.name}. Declare it again first.`);
    refuseMigrated(phase, object, crd);
    return crd;
  };
  const since = [...now].flatMap(([key, object]) =>
    !before.has(key) && existing.has(key) && !moved.has(key) ? object : [],
  );
  // A StatefulSet goes and leaves its claims. They and the data objects need the Secrets that open them.
  if (!since.some((object) => holdsData(object) || fieldAt(object, "spec", "volumeClaimTemplates")))
    return withObjects(held, whole);
  const both = <T>(one: readonly T[] = [], other: readonly T[] = []): T[] => [
    ...new Map([...one, ...other].map((part) => [JSON.stringify(part), part])).values(),
  ];
  const perimeter = {
    ...held.perimeter,
    namespaces: both(held.perimeter.namespaces, applied.perimeter.namespaces),
    crdGroups: both(held.perimeter.crdGroups, applied.perimeter.crdGroups),
    crds: both(held.perimeter.crds, applied.perimeter.crds),
    labelled: both(held.perimeter.labelled, applied.perimeter.labelled),
  };
  const kept: Step = { kind: "objects", objects: since.filter(outlivesRetirement) };
  return withObjects({ ...held, perimeter, steps: [...held.steps, kept] }, whole);
}
