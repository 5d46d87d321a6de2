import { local } from "@pulumi/command";
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { Stack } from "../../adapters/stack";
import { digestOf } from "../../model/common/digest";
import { PHASE_TYPE, undeclaredObjects, type StateResource } from "../../model/engine/state";
import { footprintOf } from "../../model/phase/footprint";
import type { Step, Task } from "../../model/phase";
import { resourceNameOf, type KubeObject } from "../../model/phase/kube-object";
import { ownObjects } from "../../model/phase/plan-contents";
import { ENTRY, ROLLBACK, runnerCommand, SEAL } from "../../model/engine/runner-call";
import { declareObjects, keepAsStored, type ObjectScope } from "./objects";
import type { ResolvedPhase } from "./resolve";
import { fillText, type PlaceholderValues } from "./secrets";

/** What the precheck of a phase found. */
export interface Clearance {
  /** Goes up to run the phase's tasks and gate again. */
  readonly revision: number;
  /** Changes when a node is added or recreated. */
  readonly hostsDigest: string;
}

/** What the phases of one stack share. */
export interface PhaseSite {
  readonly stack: Stack;
  readonly stackId: string;
  readonly stored: readonly StateResource[];
  /** Present where nothing may be destroyed. */
  readonly deleteGuard?: pulumi.ResourceHook;
  provider(): k8s.Provider;
  seed(): pulumi.Output<string>;
  kept: PlaceholderValues["kept"];
  readonly awaitsSchema: ObjectScope["awaitsSchema"];
  /** Proves the target and probes the phase. It is called on every run, once the phases that it needs are sealed. */
  clear(phase: ResolvedPhase, component: pulumi.Resource): Promise<Clearance>;
}

interface CommandPlan {
  readonly scripts: Pick<local.CommandArgs, "create" | "update" | "delete">;
  readonly input: unknown;
  readonly environment?: Record<string, pulumi.Input<string>>;
  readonly options: pulumi.CustomResourceOptions;
}

const NOTHING = "true";

/**
 * One phase: entry, steps, rollback, seal, each depending on the one before. Deletes run the other way:
 * the seal refuses or allows, `rollback` wipes the perimeter, and `entry` cleans the nodes and looks for traces.
 */
export class Phase extends pulumi.ComponentResource {
  readonly seal: local.Command;
  private readonly clearance: pulumi.Output<Clearance>;
  private readonly taskOutputs = new Map<string, pulumi.Output<string>>();

  constructor(
    private readonly phase: ResolvedPhase,
    private readonly site: PhaseSite,
    needs: readonly Phase[],
  ) {
    super(PHASE_TYPE + phase.name, phase.name);
    const seals = needs.map(({ seal }) => seal);
    // A URN is known in preview too, and only once its resource is done.
    this.clearance = pulumi.all(seals.map(({ urn }) => urn)).apply(() => site.clear(phase, this));

    const { perimeter, steps, gate } = phase.plan;
    const footprint = footprintOf(perimeter, ownObjects(phase.plan));
    const guarded = site.deleteGuard ? { protect: true, hooks: { beforeDelete: [site.deleteGuard] } } : {};
    const enter = runnerCommand("enter-phase", "do");
    const entry = this.command(ENTRY, {
      scripts: { create: enter, update: enter, delete: runnerCommand("leave-phase", "undo") },
      input: footprint,
      environment: this.revision(),
      options: { ...guarded, dependsOn: seals },
    });
    const last = steps.reduce<pulumi.Resource[]>((after, step) => this.declare(step, after), [entry]);
    const rollback = this.command(ROLLBACK, {
      scripts: { create: NOTHING, delete: runnerCommand("wipe-phase", "undo") },
      input: { perimeter, outside: [] },
      options: { ...guarded, dependsOn: last },
    });
    this.seal = this.command(SEAL, {
      scripts: { create: runnerCommand("await-gate", "do"), delete: runnerCommand("unseal", "undo") },
      input: gate,
      environment: { ...this.revision(), NESTOR_DIGEST: digestOf(phase.plan) },
      options: { ...guarded, dependsOn: [rollback] },
    });
    if (phase.missingSources.length) {
      keepAsStored(undeclaredObjects(site.stored, phase.name, ownObjects(phase.plan)), this.scope());
    }
    this.registerOutputs({});
  }

  private declare(step: Step, after: pulumi.Resource[]): pulumi.Resource[] {
    switch (step.kind) {
      case "objects": {
        if (step.objects.length === 0) return after;
        return declareObjects(step.objects, this.scope(), after, (next, many) => this.junction(next, many));
      }
      case "tasks":
        return step.tasks.length ? step.tasks.map((task) => this.task(task, after)) : after;
      case "wait": {
        const input = { checks: step.checks, timeoutSeconds: step.timeoutSeconds };
        // Waiting again whenever the phase changes keeps later steps behind a rollout that the change starts.
        const environment = { ...this.revision(), NESTOR_DIGEST: digestOf(this.phase.plan) };
        const scripts = { create: runnerCommand("await-gate", "do") };
        return [this.command(`wait/${step.name}`, { scripts, input, environment, options: { dependsOn: after } })];
      }
      case "source":
        throw new Error(`the source ${step.source} was not expanded`);
    }
  }

  private task({ name, run, undo, input, secretOutput, perHost }: Task, after: pulumi.Resource[]): pulumi.Resource {
    const command = this.command(`task/${name}`, {
      scripts: { create: runnerCommand(run, "do"), delete: undo && runnerCommand(undo, "undo") },
      input,
      environment: { ...this.revision(), ...(perHost ? { NESTOR_HOSTS: this.clearance.hostsDigest } : {}) },
      options: { dependsOn: after, additionalSecretOutputs: secretOutput ? ["stdout"] : [] },
    });
    if (secretOutput) this.taskOutputs.set(name, command.stdout);
    return command;
  }

  /** Stands for `many` before the wave that starts with `next`, so that state holds an edge for each resource and not for each pair. */
  private junction(next: KubeObject, many: pulumi.Resource[]): pulumi.Resource {
    const plan = { scripts: { create: NOTHING }, input: null, options: { dependsOn: many } };
    return this.command(`before/${next.kind}/${resourceNameOf(next)}`, plan);
  }

  private command(name: string, { scripts, input, environment, options }: CommandPlan): local.Command {
    const asJsonText = (value: string): string => JSON.stringify(value).slice(1, -1);
    const args: local.CommandArgs = {
      ...scripts,
      environment: {
        NESTOR_STACK: this.site.stack.name,
        NESTOR_STACK_ID: this.site.stackId,
        NESTOR_PHASE: this.phase.name,
        NESTOR_INPUT: fillText(JSON.stringify(input ?? null), this.values(), asJsonText),
        ...environment,
      },
      // The runner shows progress on stderr; stdout may be a secret.
      logging: "stderr",
      addPreviousOutputInEnv: false,
    };
    // Pulumi's plain output shows no parent, so the name says the phase. The first release's did not.
    return new local.Command(`${this.phase.name}/${name}`, args, { ...options, parent: this, aliases: [{ name }] });
  }

  private scope(): ObjectScope {
    const { phase, site } = this;
    const protectData = site.deleteGuard !== undefined;
    const shared = { provider: site.provider(), awaitsSchema: site.awaitsSchema };
    return { ...shared, phase: phase.name, parent: this, values: this.values(), protectData };
  }

  private revision(): Record<string, pulumi.Input<string>> {
    return { NESTOR_REVISION: this.clearance.apply(({ revision }) => String(revision)) };
  }

  private values(): PlaceholderValues {
    return { seed: () => this.site.seed(), kept: this.site.kept, outputs: this.taskOutputs };
  }
}
