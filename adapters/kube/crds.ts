// Applies the CRDs that state does not hold, and finds those that have drifted.
import { isDeepStrictEqual } from "node:util";
import { FIELD_MANAGER } from "../../model/cluster/take-over";
import { NestorError } from "../../model/common/errors";
import { crdContent, crdHash, crdManifest, type RecordedCrd } from "../../model/engine/crds";
import { holds } from "../../model/engine/drift";
import { PHASE_LABEL, refOf, type KubeObject } from "../../model/phase/kube-object";
import { CRD } from "../../model/phase/perimeter";
import type { Live } from "../../model/verdicts/health/live";
import { eventually } from "../system/wait";
import type { KubeClient } from "./client";

type LiveCrd = Live & KubeObject;

export interface CrdChange {
  /** Absent if the cluster lacks it. It has its managed fields. */
  readonly live?: KubeObject;
  readonly after: KubeObject;
}

const ESTABLISHED_SECONDS = 120;

const versionOf = ({ metadata }: Live): string => `${metadata.uid}/${metadata.generation}`;

function requireEstablished({ metadata, status }: LiveCrd): void {
  const conditions = status?.conditions ?? [];
  if (conditions.some(({ type, status }) => type === "Established" && status === "True")) return;
  const reasons = conditions.flatMap(({ status, message }) => (status === "False" && message) || []);
  throw new NestorError([`${metadata.name} is not established`, ...reasons].join(": "));
}

/** Returns the version of each, by name. */
export async function applyCrds(
  client: KubeClient,
  phase: string,
  crds: readonly KubeObject[],
): Promise<Record<string, string>> {
  const applied = (await Promise.all(
    crds.map((crd) => client.apply(crdManifest(crd, phase), { fieldManager: FIELD_MANAGER })),
  )) as LiveCrd[];
  for (const crd of applied) {
    await eventually("the API server to serve a CRD", ESTABLISHED_SECONDS, async () =>
      requireEstablished((await client.get(refOf(crd))) ?? crd),
    );
  }
  return Object.fromEntries(applied.map((crd) => [crd.metadata.name, versionOf(crd)]));
}

export function liveCrds(client: KubeClient, phase: string): Promise<Live[]> {
  return client.list<Live>(CRD, { selector: `${PHASE_LABEL}=${phase}`, metadataOnly: true });
}

/** What applying them would change. No schema is read of a CRD that is as the task left it. */
export async function crdChanges(
  client: KubeClient,
  phase: string,
  crds: readonly KubeObject[],
  recorded: readonly RecordedCrd[],
  { validatesNew }: { readonly validatesNew: boolean },
): Promise<CrdChange[]> {
  const listed = await liveCrds(client, phase);
  const isUntouched = (crd: KubeObject): boolean => {
    const { name, labels = {}, annotations = {} } = crd.metadata;
    const [live, record] = [listed.find((it) => it.metadata.name === name), recorded.find((it) => it.name === name)];
    if (!live || record?.hash !== crdHash(crd) || record.version !== versionOf(live)) return false;
    return holds({ annotations: {}, ...live.metadata }, { labels, annotations });
  };
  const changes = crds
    .filter((crd) => !isUntouched(crd))
    .map(async (crd): Promise<CrdChange[]> => {
      const manifest = crdManifest(crd, phase);
      const live = await client.get(refOf(crd), { managedFields: true });
      if (!live && !validatesNew) return [{ after: manifest }];
      // The server fills in defaults and keeps others' fields, such as a CA bundle.
      const after = await client.apply(manifest, { fieldManager: FIELD_MANAGER, dryRun: true });
      return live && isDeepStrictEqual(crdContent(live), crdContent(after)) ? [] : [{ live, after }];
    });
  return (await Promise.all(changes)).flat();
}
