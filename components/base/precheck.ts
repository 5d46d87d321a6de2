import * as pulumi from "@pulumi/pulumi";
import pLimit from "p-limit";
import { judge, whyApiIsDown } from "../../adapters/verdicts/checks";
import { tell } from "../../adapters/engine/run-folder";
import { clusterIsProved, proveIdentity, unreachableIn } from "../../adapters/kube/guard";
import { readRecord } from "../../adapters/stack/identity-record";
import type { Stack } from "../../adapters/stack";
import type { Check, Verdict } from "../../model/phase/checks";
import { digestOf } from "../../model/common/digest";
import { Unreachable } from "../../model/common/errors";
import type { RecordedPhase } from "../../model/engine/state";
import { foreseeNodes, PHASES_AT_ONCE, warnUnconfirmed } from "./foresight";
import type { Clearance } from "./phase";
import type { ResolvedPhase } from "./resolve";

/** Phases that start within this time of each other share one identity proof. */
const SHARED_FOR_MS = 20;
/** For the second try of a check that timed out, which a busy machine may cause. */
const RETRY_SECONDS = 20;

/** The identity proof and the probe that come before each phase. Only a check that fails starts a repair. */
export class Precheck {
  private latest?: { readonly at: number; readonly proof: Promise<Verdict[]> };
  private readonly repaired = new Set<string>();
  private readonly announced = new Set<string>();
  /** A probe's time limit starts with its turn. */
  private readonly inTurn = pLimit(PHASES_AT_ONCE);

  constructor(
    private readonly stack: Stack,
    private readonly recorded: readonly RecordedPhase[],
    private readonly hasChanged: (phase: ResolvedPhase) => boolean,
  ) {
    // `nestor preview` has just made this proof. A run that changes anything makes its own.
    const given = pulumi.runtime.isDryRun() && new pulumi.Config("nestor").getObject<Verdict[]>("previewProof");
    if (given) this.latest = { at: Date.now(), proof: Promise.resolve(this.announce(given)) };
  }

  /** Throws only when another cluster or host answers. A preview changes nothing, so one proof serves all of it. */
  prove(): Promise<Verdict[]> {
    const { latest } = this;
    const isFresh = latest && (pulumi.runtime.isDryRun() || Date.now() - latest.at <= SHARED_FOR_MS);
    return isFresh ? latest.proof : this.proveAgain();
  }

  async clear(phase: ResolvedPhase, component: pulumi.Resource): Promise<Clearance> {
    let proof = await this.prove();
    // Declaring a large stack can keep this process too busy to hear the answer.
    if (phase.name === "bootstrap" && !pulumi.runtime.isDryRun() && proof.some(({ timedOut }) => timedOut))
      proof = await this.proveAgain();
    const hosts = readRecord(this.stack)?.hosts;
    const hostsDigest = digestOf(this.stack.topology.nodes.map(({ name }) => hosts?.[name]?.hostKeys ?? name).sort());
    const recorded = this.recorded.find(({ name }) => name === phase.name);
    if (!recorded) return { revision: 0, hostsDigest };

    const faults = recorded.sealed ? await this.probe(phase, proof, component) : ["its last mount did not finish"];
    if (faults.length === 0) return { revision: recorded.revision, hostsDigest };
    this.repaired.add(phase.name);
    for (const message of new Set(faults)) {
      if (!tell({ kind: "repair", phase: phase.name, message }))
        void pulumi.log.info(`needs repair: ${message}`, component);
    }
    // A phase that has changed was looked at before the first resource.
    if (pulumi.runtime.isDryRun() && !this.hasChanged(phase))
      await foreseeNodes(this.stack, phase, clusterIsProved(proof));
    return { revision: recorded.revision + 1, hostsDigest };
  }

  private proveAgain(): Promise<Verdict[]> {
    this.latest = { at: Date.now(), proof: proveIdentity(this.stack).then((proof) => this.announce(proof)) };
    return this.latest.proof;
  }

  /** Returns what is known to be wrong with the phase, and warns of what could not be checked. */
  private async probe(phase: ResolvedPhase, proof: readonly Verdict[], component: pulumi.Resource): Promise<string[]> {
    const { name, plan } = phase;
    // Kubernetes takes a minute to notice that a node has gone.
    if (name === "bootstrap" && this.repaired.has("machines")) return ["a machine was not running"];
    if (name === "bootstrap" && readRecord(this.stack)?.converging) return ["its last change did not finish"];
    const verdicts = await this.inTurn(() => this.judge(plan.gate.checks));
    for (const { detail } of verdicts.filter(({ degraded }) => degraded)) void pulumi.log.warn(`DEGRADED: ${detail}`);
    const detailsOf = (wanted: Verdict["status"]): string[] =>
      verdicts.filter(({ status }) => status === wanted).map(({ detail }) => detail);
    const faults = detailsOf("fail");
    const noApi = name === "machines" ? undefined : unreachableIn(proof).cluster;
    if (noApi && name === "bootstrap") faults.push(...(await whyApiIsDown(this.stack, proof)));
    if (faults.length > 0) return faults;
    // `up` probes the phase once the cluster is back and may then repair it, which the plan must show.
    if (noApi && this.repaired.has("bootstrap") && pulumi.runtime.isDryRun()) return [`unconfirmed: ${noApi}`];

    for (const reason of new Set([...(noApi ? [noApi] : []), ...detailsOf("skip")]))
      warnUnconfirmed(name, reason, component);
    // Every later phase needs the API, so the run must not end as a success.
    if (noApi && name === "bootstrap" && !pulumi.runtime.isDryRun() && !this.hasChanged(phase)) {
      throw new Unreachable(
        `Nothing was repaired: ${noApi}. No control node reports a fault, so check the network from this machine ` +
          `to the cluster with \`nestor doctor -s ${this.stack.name}\`, and try again.`,
      );
    }
    return [];
  }

  /** What the latest proof found unreachable is not dialled, so an outage costs one wait and not one for each phase. */
  private async judge(checks: readonly Check[]): Promise<Verdict[]> {
    const verdicts = await judge(this.stack, checks, unreachableIn(await (this.latest?.proof ?? this.prove())));
    if (!verdicts.some(({ timedOut }) => timedOut)) return verdicts;
    return judge(this.stack, checks, unreachableIn(await this.proveAgain()), RETRY_SECONDS);
  }

  private announce(proof: Verdict[]): Verdict[] {
    // A new bench has nothing to be mistaken for.
    if (this.stack.topology.kind === "bench" && !readRecord(this.stack)) return proof;
    for (const { id, status, detail } of proof) {
      if (status !== "skip" || this.announced.has(id)) continue;
      this.announced.add(id);
      void pulumi.log.warn(`identity unconfirmed: ${detail}`);
    }
    return proof;
  }
}
