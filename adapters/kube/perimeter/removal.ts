import { NestorError } from "../../../model/common/errors";
import type { Live } from "../../../model/verdicts/health/live";
import { describeRef, refOf, resourceOf } from "../../../model/phase/kube-object";
import { operatorOf } from "../../../model/phase/perimeter";
import { describeConditions, type Workload } from "../../../model/verdicts/health/objects";
import type { DeleteOptions, KubeClient } from "../client";
import { ApiError, unlessNotFound } from "../connection";
import { poll } from "../../system/wait";

export interface WipeOptions {
  /** Clears stuck finalizers after a short wait. For disposable benches only. */
  readonly force: boolean;
  readonly log: (line: string) => void;
  /** Replaces each stage's own wait. */
  readonly patienceSeconds?: number;
}

/** One kind of thing that must be gone before the next is touched. */
export interface Stage<T extends Live = Live> {
  readonly what: string;
  /** How long controllers get to let go by themselves. */
  readonly patienceSeconds: number;
  find(): Promise<T[]>;
  remove(found: readonly T[]): Promise<void>;
  /** `round` counts from 0. */
  force(found: readonly T[], round: number): Promise<void>;
}

const POLL_MS = 500;
const FORCE = { rounds: 4, pauseMs: 8000 };
/** Where nothing may be forced, controllers get this many times longer. */
const UNFORCED_PATIENCE = 6;
/** Rook takes minutes to delete a store's pools. */
const OPERATOR_PATIENCE_SECONDS = 900;

export function describeLeftover(object: Live): string {
  const { deletionTimestamp, finalizers = [] } = object.metadata;
  const held = deletionTimestamp && finalizers.length > 0 ? ` (held by ${finalizers.join(", ")})` : "";
  return describeRef(refOf(object)) + held;
}

/** Deletes and patches. A refused request is logged and the wipe carries on: what counts is what is left. */
export class Remover {
  constructor(
    private readonly client: KubeClient,
    private readonly options: WipeOptions,
  ) {}

  async attempt(request: Promise<unknown>): Promise<void> {
    await request.catch(unlessNotFound).catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
      this.options.log(error.message);
    });
  }

  async delete(objects: readonly Live[], options?: DeleteOptions): Promise<void> {
    for (const object of objects) await this.attempt(this.client.delete(refOf(object), options));
  }

  async patch(objects: readonly Live[], patch: object): Promise<void> {
    for (const object of objects) await this.attempt(this.client.patch(refOf(object), patch));
  }

  /** Deletes at once, whatever finalizer or unreachable kubelet holds the objects. */
  async force(objects: readonly Live[]): Promise<void> {
    await this.delete(objects, { gracePeriodSeconds: 0 });
    await this.patch(
      objects.filter(({ metadata }) => metadata.finalizers?.length),
      { metadata: { finalizers: null } },
    );
  }

  /** Those whose operator runs. Their finalizers are its work in progress, and forcing them would orphan that work. */
  private async inOperatorsHands(objects: readonly Live[]): Promise<Live[]> {
    const looks = objects.map(async (object) => {
      const operator = object.metadata.finalizers?.length && operatorOf(resourceOf(object));
      return operator && (await this.client.get<Workload>(operator))?.status?.availableReplicas ? [object] : [];
    });
    return (await Promise.all(looks)).flat();
  }

  /** Returns when the stage finds nothing. Otherwise it stops the wipe, so that what could still let go keeps running. */
  async clear<T extends Live>(stage: Stage<T>): Promise<void> {
    const { force, log, patienceSeconds = stage.patienceSeconds * (force ? 1 : UNFORCED_PATIENCE) } = this.options;
    const asked = new Set<string>();
    const keyOf = (object: Live): string => describeRef(refOf(object)) + (object.metadata.uid ?? "");
    let patientUntil: number | undefined;
    const operatorsUntil = Date.now() + (this.options.patienceSeconds ?? OPERATOR_PATIENCE_SECONDS) * 1000;
    let round = 0;
    const sweep = async (): Promise<boolean> => {
      const found = await stage.find();
      if (found.length === 0) return true;
      const fresh = found.filter((object) => !asked.has(keyOf(object)));
      if (asked.size === 0) log(`removing ${stage.what} (${found.length})`);
      if (fresh.length > 0) await stage.remove(fresh);
      for (const object of fresh) asked.add(keyOf(object));
      const isOverdue = patientUntil !== undefined && Date.now() >= patientUntil;
      patientUntil ??= Date.now() + patienceSeconds * 1000;
      if (isOverdue) {
        const left = found.map(describeLeftover).join(", ");
        const tended = await this.inOperatorsHands(found);
        if (tended.length > 0 && Date.now() < operatorsUntil) return false;
        if (!force || round === FORCE.rounds || tended.length > 0) {
          const advice = `Still there: ${left}. Find what holds them with \`nestor kubectl describe\`, then retry.`;
          throw new NestorError([advice, ...tended.flatMap(describeConditions)].join("\n  "));
        }
        log(`forcing ${left}`);
        await stage.force(found, round++);
        patientUntil = Date.now() + FORCE.pauseMs;
      }
      return false;
    };
    await poll({ pauseMs: POLL_MS }, sweep, Boolean);
  }
}
