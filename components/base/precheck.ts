import * as pulumi from "@pulumi/pulumi";
import pLimit from "p-limit";
import { judge, whyApiIsDown } from "../../adapters/verdicts/checks";
import { tell } from "../../adapters/engine/run-folder";
import { clusterIsVerified, verifyIdentity, unreachableIn } from "../../adapters/kube/guard";
import { readRecord } from "../../adapters/stack/identity-record";
import { restoreStage } from "../../adapters/stack/restoring";
import { ownObjects } from "../../model/phase/plan-contents";
import type { Stack } from "../../adapters/stack";
import type { Check, Verdict } from "../../model/phase/checks";
import { digestOf } from "../../model/common/digest";
import { Unreachable } from "../../model/common/errors";
import { hasUnfinishedChange } from "../../model/engine/declarations";
import { commandEnvironment, recordedGate, recordedPhases, type StateResource } from "../../model/engine/state";
import { crdFaults, type PlannedCrd } from "./crds";
import { hasChanged, planNodeImpact, PHASES_AT_ONCE, warnUnconfirmed } from "./impact";
import type { PrecheckResult } from "./phase";
import type { ResolvedPhase } from "./resolve";

/** Phases that start within this time of each other share one identity check. */
const SHARED_FOR_MS = 20;
/** For the second try of a check that timed out, which a busy machine may cause. */
const RETRY_SECONDS = 20;
/** Stands for the checks that fail only because a change is still to be made. The phase's tasks run again all the same. */
const PENDING = "";
/** They judge the nodes by the topology as it is now. */
const OF_THE_TOPOLOGY: readonly Check["kind"][] = ["settings", "supply"];

/** The identity check and the probe that come before each phase. Only a check that fails starts a repair. */
export class Precheck {
  /** Compared once, before the first resource. */
  crds: readonly PlannedCrd[] = [];
  /** As the run's scope has it, which is set before the first probe. */
  stored: readonly StateResource[] = [];
  private latest?: { readonly at: number; readonly identity: Promise<Verdict[]> };
  private readonly repaired = new Set<string>();
  private readonly announced = new Set<string>();
  /** A probe's time limit starts with its turn. */
  private readonly inTurn = pLimit(PHASES_AT_ONCE);

  constructor(private readonly stack: Stack) {
    // `nestor preview` has just made this check. A run that changes anything makes its own.
    const given = pulumi.runtime.isDryRun() && new pulumi.Config("nestor").getObject<Verdict[]>("previewIdentity");
    if (given) this.latest = { at: Date.now(), identity: Promise.resolve(this.announce(given)) };
  }

  /** Throws only when another cluster or host answers. A preview changes nothing, so one check serves all of it. */
  verify(): Promise<Verdict[]> {
    const { latest } = this;
    const isFresh = latest && (pulumi.runtime.isDryRun() || Date.now() - latest.at <= SHARED_FOR_MS);
    return isFresh ? latest.identity : this.verifyAgain();
  }

  async clear(phase: ResolvedPhase, component: pulumi.Resource): Promise<PrecheckResult> {
    let identity = await this.verify();
    // Declaring a large stack can keep this process too busy to hear the answer.
    if (phase.name === "bootstrap" && !pulumi.runtime.isDryRun() && identity.some(({ timedOut }) => timedOut))
      identity = await this.verifyAgain();
    const hosts = readRecord(this.stack)?.hosts;
    const hostsDigest = digestOf(this.stack.topology.nodes.map(({ name }) => hosts?.[name]?.hostKeys ?? name).sort());
    const recorded = recordedPhases(this.stored).find(({ name }) => name === phase.name);
    if (!recorded) return { revision: 0, hostsDigest };
    if (recorded.isRetired) return { revision: recorded.revision + 1, hostsDigest };

    const faults = recorded.ready ? await this.probe(phase, identity, component) : ["its last mount did not finish"];
    // Going back to what the ready marker already has would not wait for the gate.
    if (faults.length === 0 && hasUnfinishedChange(this.stored, phase.name) && !hasChanged(this.stored, phase))
      faults.push("its last change did not finish");
    if (faults.length === 0) return { revision: recorded.revision, hostsDigest };
    this.repaired.add(phase.name);
    for (const message of new Set(faults.filter((fault) => fault !== PENDING))) {
      if (!tell({ kind: "repair", phase: phase.name, message }))
        void pulumi.log.info(`needs repair: ${message}`, component);
    }
    // A phase that has changed was looked at before the first resource.
    if (pulumi.runtime.isDryRun() && !hasChanged(this.stored, phase))
      await planNodeImpact(this.stack, phase, clusterIsVerified(identity));
    return { revision: recorded.revision + 1, hostsDigest };
  }

  private verifyAgain(): Promise<Verdict[]> {
    this.latest = { at: Date.now(), identity: verifyIdentity(this.stack).then((identity) => this.announce(identity)) };
    return this.latest.identity;
  }

  /** Returns what is known to be wrong with the phase, and warns of what could not be checked. */
  private async probe(
    phase: ResolvedPhase,
    identity: readonly Verdict[],
    component: pulumi.Resource,
  ): Promise<string[]> {
    const { name, plan } = phase;
    // Kubernetes takes a minute to notice that a node has gone.
    if (name === "bootstrap" && this.repaired.has("machines")) return ["a machine was not running"];
    if (name === "bootstrap" && readRecord(this.stack)?.converging) return ["its last change did not finish"];
    const hasBucketClaims = ownObjects(plan).some(({ kind }) => kind === "ObjectBucketClaim");
    if (hasBucketClaims && restoreStage(this.stack)) return ["a restore may have given its buckets new keys"];
    const verdicts = await this.inTurn(() => this.judge(phase));
    for (const { detail } of verdicts.filter(({ degraded }) => degraded)) void pulumi.log.warn(`DEGRADED: ${detail}`);
    const detailsOf = (wanted: Verdict["status"]): string[] =>
      verdicts.filter(({ status }) => status === wanted).map(({ detail }) => detail);
    const failures = verdicts.flatMap(({ status, detail }, at) =>
      status !== "fail" ? [] : this.isPending(phase, plan.gate.checks[at] as Check) ? PENDING : detail,
    );
    const faults = [...failures, ...crdFaults(this.crds, name)];
    const noApi = name === "machines" ? undefined : unreachableIn(identity).cluster;
    if (noApi && name === "bootstrap") faults.push(...(await whyApiIsDown(this.stack, identity)));
    if (faults.length > 0) return faults;
    // `up` probes the phase once the cluster is back and may then repair it, which the plan must show.
    if (noApi && this.repaired.has("bootstrap") && pulumi.runtime.isDryRun()) return [`unconfirmed: ${noApi}`];

    for (const reason of new Set([...(noApi ? [noApi] : []), ...detailsOf("skip")]))
      warnUnconfirmed(name, reason, component);
    // Every later phase needs the API, so the run must not end as a success.
    if (noApi && name === "bootstrap" && !pulumi.runtime.isDryRun() && !hasChanged(this.stored, phase)) {
      throw new Unreachable(
        `Nothing was repaired: ${noApi}. No control node reports a fault, so check the network from this machine ` +
          `to the cluster with \`nestor doctor -s ${this.stack.name}\`, and try again.`,
      );
    }
    return [];
  }

  private isPending(phase: ResolvedPhase, check: Check): boolean {
    const passed = recordedGate(this.stored, phase.name)?.checks;
    const isNew = passed?.every((earlier) => digestOf(earlier) !== digestOf(check)) ?? false;
    return (isNew || OF_THE_TOPOLOGY.includes(check.kind)) && hasChanged(this.stored, phase);
  }

  /** One that the file has just added is not missing, and a repair would run the task of every other machine again. */
  private withoutNewMachines(phase: ResolvedPhase): Stack {
    const { stack, stored } = this;
    if (phase.name !== "machines" || !hasChanged(stored, phase)) return stack;
    const isKnown = (name: string): unknown =>
      readRecord(stack)?.hosts[name] ?? commandEnvironment(stored, phase.name, `task/node/${name}`);
    return {
      ...stack,
      topology: { ...stack.topology, nodes: stack.topology.nodes.filter(({ name }) => isKnown(name)) },
    };
  }

  /** What the latest check found unreachable is not dialled, so an outage costs one wait and not one for each phase. */
  private async judge(phase: ResolvedPhase): Promise<Verdict[]> {
    const [stack, { checks }] = [this.withoutNewMachines(phase), phase.plan.gate];
    const verdicts = await judge(stack, checks, unreachableIn(await (this.latest?.identity ?? this.verify())));
    if (!verdicts.some(({ timedOut }) => timedOut)) return verdicts;
    return judge(stack, checks, unreachableIn(await this.verifyAgain()), RETRY_SECONDS);
  }

  private announce(identity: Verdict[]): Verdict[] {
    // A new bench has nothing to be mistaken for.
    if (this.stack.topology.kind === "bench" && !readRecord(this.stack)) return identity;
    for (const { id, status, detail } of identity) {
      if (status !== "skip" || this.announced.has(id)) continue;
      this.announced.add(id);
      void pulumi.log.warn(`identity unconfirmed: ${detail}`);
    }
    return identity;
  }
}
