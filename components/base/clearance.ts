import * as pulumi from "@pulumi/pulumi";
import { judge } from "../../adapters/verdicts/checks";
import { tell } from "../../adapters/engine/run-folder";
import { CLUSTER_PROOF, clusterIsProved, proveIdentity } from "../../adapters/kube/guard";
import { readRecord } from "../../adapters/stack/identity-record";
import type { Stack } from "../../adapters/stack";
import type { Verdict } from "../../model/phase/checks";
import { digestOf } from "../../model/common/digest";
import type { RecordedPhase } from "../../model/engine/state";
import { foreseeNodes } from "./foresight";
import type { Clearance } from "./phase";
import type { ResolvedPhase } from "./resolve";

/** A proof that began this recently has seen nothing change: phases that start together share it. */
const SHARED_FOR_MS = 20;

/** The guard and the probe that come before each phase. */
export class Gatekeeper {
  private latest?: { readonly at: number; readonly proof: Promise<Verdict[]> };
  private readonly repaired = new Set<string>();
  private readonly announced = new Set<string>();

  constructor(
    private readonly stack: Stack,
    private readonly recorded: readonly RecordedPhase[],
    private readonly hasChanged: (phase: ResolvedPhase) => boolean,
  ) {
    // `nestor preview` has just made it. No run that changes anything takes its word.
    const given = pulumi.runtime.isDryRun() && new pulumi.Config("nestor").getObject<Verdict[]>("previewProof");
    if (given) this.latest = { at: Date.now(), proof: Promise.resolve(this.announce(given)) };
  }

  /** Throws only when another cluster or host answers. A preview changes nothing, so one proof serves all of it. */
  prove(): Promise<Verdict[]> {
    if (!this.latest || (!pulumi.runtime.isDryRun() && Date.now() - this.latest.at > SHARED_FOR_MS)) {
      this.latest = { at: Date.now(), proof: proveIdentity(this.stack).then((proof) => this.announce(proof)) };
    }
    return this.latest.proof;
  }

  async clear(phase: ResolvedPhase, component: pulumi.Resource): Promise<Clearance> {
    const proof = await this.prove();
    const hosts = readRecord(this.stack)?.hosts;
    const hostsDigest = digestOf(this.stack.topology.nodes.map(({ name }) => hosts?.[name]?.hostKeys ?? name).sort());
    const recorded = this.recorded.find(({ name }) => name === phase.name);
    if (!recorded) return { revision: 0, hostsDigest };

    const faults = recorded.sealed ? await this.probe(phase, proof) : ["its last mount did not finish"];
    if (faults.length === 0) return { revision: recorded.revision, hostsDigest };
    this.repaired.add(phase.name);
    for (const message of new Set(faults)) {
      if (!tell({ kind: "repair", phase: phase.name, message }))
        void pulumi.log.info(`needs repair: ${message}`, component);
    }
    // One that has changed was looked at before the first resource.
    if (pulumi.runtime.isDryRun() && !this.hasChanged(phase))
      await foreseeNodes(this.stack, phase, clusterIsProved(proof));
    return { revision: recorded.revision + 1, hostsDigest };
  }

  private async probe({ name, plan }: ResolvedPhase, proof: readonly Verdict[]): Promise<string[]> {
    if (name !== "machines") {
      const silent = proof.find(({ id, status }) => id === CLUSTER_PROOF && status === "skip");
      if (silent) return [`unconfirmed: ${silent.detail}`];
    }
    // Kubernetes takes a minute to notice that a node has gone.
    if (name === "bootstrap" && this.repaired.has("machines")) return ["a machine was not running"];
    if (name === "bootstrap" && readRecord(this.stack)?.converging) return ["its last change did not finish"];
    const verdicts = await judge(this.stack, plan.gate.checks);
    for (const { detail } of verdicts.filter(({ degraded }) => degraded)) void pulumi.log.warn(`DEGRADED: ${detail}`);
    return verdicts
      .filter(({ status }) => status !== "ok")
      .map(({ status, detail }) => (status === "skip" ? `unconfirmed: ${detail}` : detail));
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
