// What a run does to CRDs. The engine can't tell, since state holds only their hashes.
import * as pulumi from "@pulumi/pulumi";
import { crdChanges, type CrdChange } from "../../adapters/kube/crds";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Stack } from "../../adapters/stack";
import { Unreachable } from "../../model/common/errors";
import {
  crdContent,
  crdHash,
  crdNamed,
  isAppliedByTask,
  isKeptCrd,
  recordedCrds,
  type RecordedCrd,
} from "../../model/engine/crds";
import { changedFields, type DiffAction, type DiffEntry, type FieldChange } from "../../model/engine/diff";
import { objectChanges } from "../../model/engine/object-changes";
import type { StateResource } from "../../model/engine/state";
import type { KubeObject } from "../../model/phase/kube-object";
import { PHASE_LABEL } from "../../model/phase/kube-object";
import { namesOfPhase } from "../../model/topology/addons";
import { ownObjects } from "../../model/phase/plan-contents";
import { isCrd } from "../../model/upstream/objects";
import { announceDiff } from "./announce";
import { warnUnconfirmed } from "./impact";
import type { ResolvedPhase } from "./resolve";

export interface PlannedCrd extends CrdChange {
  readonly phase: string;
  /** The file declares it as before, and the cluster's differs. */
  readonly hasDrifted: boolean;
}

const nameOf = ({ metadata }: KubeObject): string => metadata.name;

function entryOf(action: DiffAction, name: string, fields: readonly FieldChange[] = []): DiffEntry {
  return { action, kind: crdNamed(name).kind, name, restarts: false, fields };
}

async function compare(
  stack: Stack,
  phase: string,
  crds: readonly KubeObject[],
  recorded: readonly RecordedCrd[],
): Promise<CrdChange[] | undefined> {
  try {
    const options = { validatesNew: pulumi.runtime.isDryRun() };
    return await crdChanges(await clusterOf(stack), phase, crds, recorded, options);
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    warnUnconfirmed(phase, `its CRDs could not be compared: ${error.message}`);
  }
}

/** Announces each change to the plan. */
export async function planCrds(
  stack: Stack,
  stored: readonly StateResource[],
  phases: readonly ResolvedPhase[],
  clusterAnswers: boolean,
): Promise<PlannedCrd[]> {
  const wanted = new Set(phases.flatMap(({ plan }) => ownObjects(plan).filter(isCrd).map(nameOf)));
  const planned = phases.map(async ({ name: phase, plan, missingSources }): Promise<PlannedCrd[]> => {
    const [crds, recorded] = [ownObjects(plan).filter(isAppliedByTask), recordedCrds(stored, phase)];
    for (const crd of missingSources.length ? [] : recorded)
      if (!wanted.has(crd.name)) announceDiff(phase, entryOf(isKeptCrd(crd) ? "keep" : "delete", crd.name));
    const changes = clusterAnswers && crds.length > 0 && (await compare(stack, phase, crds, recorded));
    if (!changes) {
      const known = objectChanges(stored, phase, crds).map(({ after }) => after);
      for (const crd of crds) if (!known.includes(crd)) announceDiff(phase, entryOf("create", nameOf(crd)));
      return [];
    }
    const asBefore = crds.filter((crd) => recorded.some(({ hash }) => hash === crdHash(crd))).map(nameOf);
    return changes.map(({ live, after }) => {
      const fields = live && changedFields(crdContent(live), crdContent(after));
      announceDiff(phase, entryOf(live ? "update" : "create", nameOf(after), fields));
      const isRenamed = namesOfPhase(stack.topology, phase)
        .slice(0, -1)
        .includes(live?.metadata.labels?.[PHASE_LABEL] ?? "");
      return { live, after, phase, hasDrifted: asBefore.includes(nameOf(after)) && !isRenamed };
    });
  });
  return (await Promise.all(planned)).flat();
}

export function crdFaults(crds: readonly PlannedCrd[], phase: string): string[] {
  return crds
    .filter((crd) => crd.phase === phase && crd.hasDrifted)
    .map(({ live, after }) => `the CRD ${after.metadata.name} ${live ? "was edited" : "is missing"}`);
}
