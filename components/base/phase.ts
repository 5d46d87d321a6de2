import { local } from "@pulumi/command";
import type * as k8s from "@pulumi/kubernetes";
import * as pulumi from "@pulumi/pulumi";
import type { Stack } from "../../adapters/stack";
import { digestOf } from "../../model/common/digest";
import {
  crdHashes,
  CRDS,
  isAppliedByTask,
  isCrdCommand,
  isKeptCrd,
  isReleasedCrd,
  recordedCrds,
} from "../../model/engine/crds";
import {
  commandEnvironment,
  isPhaseCommand,
  kindOfType,
  nameOfUrn,
  PHASE_TYPE,
  phaseOfUrn,
  undeclaredObjects,
  type StateResource,
} from "../../model/engine/state";
import { digestsIn, recordedDigests } from "../../model/engine/built-images";
import { UNKNOWN } from "../../model/engine/diff";
import { revertedFrom } from "../../model/engine/declarations";
import { footprintOf } from "../../model/phase/perimeter";
import type { Step, Task } from "../../model/phase";
import { resourceNameOf, type KubeObject } from "../../model/phase/kube-object";
import { phaseNamed } from "../../model/phase/registry";
import { ownObjects } from "../../model/phase/plan-contents";
import { planDigest } from "../../model/phase/releases";
import { ENTRY, ROLLBACK, runnerCommand, READY_MARKER } from "../../model/engine/runner-call";
import { applyCrdsTask, keepCrdsForRunner } from "../runner/crds";
import { recordOf } from "./declarations";
import { declareObjects, keepAsStored, type ObjectScope } from "./objects";
import type { ResolvedPhase } from "./resolve";
import { fillText, type PlaceholderValues } from "./secrets";

/** What the precheck of a phase found. */
export interface PrecheckResult {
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
  /** Objects that stay as they are until a run includes the phase that they move to. */
  readonly waiting: readonly StateResource[];
  readonly formerUrnOf: ObjectScope["formerUrnOf"];
  /** Present where nothing may be destroyed. */
  readonly deleteGuard?: pulumi.ResourceHook;
  provider(): k8s.Provider;
  seed(): pulumi.Output<string>;
  kept: PlaceholderValues["kept"];
  /** The names of the CRDs that stay on the cluster, whichever phase had them. */
  readonly wantedCrds: ReadonlySet<string>;
  readonly awaitsSchema: ObjectScope["awaitsSchema"];
  readonly reviewer: ObjectScope["reviewer"];
  /** Verifies the target and probes the phase. It is called on every run, once the phases that it needs are ready. */
  clear(phase: ResolvedPhase, component: pulumi.Resource): Promise<PrecheckResult>;
  /** What the entry of a phase depends on, once the entry may be registered. */
  beforeEntry(needs: readonly DeclaredPhase[]): Promise<pulumi.Resource[]>;
  /** Resolves once all the phases that do not need this one are ready. */
  othersThan(phase: string): Promise<unknown>;
}

interface CommandPlan {
  readonly scripts: Pick<local.CommandArgs, "create" | "update" | "delete">;
  readonly input: unknown;
  readonly environment?: Record<string, pulumi.Input<string>>;
  readonly options: pulumi.CustomResourceOptions;
}

/** A phase of the run, whether it is applied or only declared from state. */
export interface DeclaredPhase extends pulumi.ComponentResource {
  readonly readyMarker: local.Command;
}

const NOTHING = "true";

export function guardsOf({ deleteGuard }: PhaseSite): pulumi.CustomResourceOptions {
  return deleteGuard ? { protect: true, hooks: { beforeDelete: [deleteGuard] } } : {};
}

/** `input` is JSON. */
export function phaseCommand(
  site: PhaseSite,
  phase: string,
  name: string,
  { scripts, input, environment, options }: CommandPlan & { readonly input: pulumi.Input<string> },
): local.Command {
  const args: local.CommandArgs = {
    ...scripts,
    environment: {
      NESTOR_STACK: site.stack.name,
      NESTOR_STACK_ID: site.stackId,
      NESTOR_PHASE: phase,
      NESTOR_INPUT: input,
      ...environment,
    },
    // The runner shows progress on stderr; stdout may be a secret.
    logging: "stderr",
    addPreviousOutputInEnv: false,
  };
  const renamed = site.stored.find(
    (it) => it.formerUrn && phaseOfUrn(it.urn) === phase && isPhaseCommand(it.urn, name),
  );
  // Pulumi's plain output shows no parent, so the name says the phase. The first release's did not.
  return new local.Command(`${phase}/${name}`, args, {
    ...options,
    aliases: [renamed?.formerUrn ?? { name }],
  });
}

/**
 * One phase: entry, steps, rollback, ready marker, each depending on the one before. Deletes run the other way:
 * the ready marker refuses or allows, `rollback` wipes the perimeter, and `entry` cleans the nodes and looks for traces.
 */
export class Phase extends pulumi.ComponentResource implements DeclaredPhase {
  readonly readyMarker: local.Command;
  private readonly precheck: pulumi.Output<PrecheckResult>;
  private hasCrdCommand = false;
  private readonly taskOutputs = new Map<string, pulumi.Output<string>>();
  private readonly images = new Map<string, pulumi.Output<string>>();

  constructor(
    private readonly phase: ResolvedPhase,
    private readonly site: PhaseSite,
    needs: readonly DeclaredPhase[],
  ) {
    super(PHASE_TYPE + phase.name, phase.name);
    // A URN is known in preview too, and only once its resource is done.
    this.precheck = pulumi.all(needs.map(({ readyMarker }) => readyMarker.urn)).apply(() => site.clear(phase, this));

    const { perimeter, steps, gate } = phase.plan;
    const footprint = footprintOf(perimeter, ownObjects(phase.plan));
    const guarded = phaseNamed(phase.name)?.holdsNoData ? {} : guardsOf(site);
    const enter = runnerCommand("enter-phase", "do");
    const entry = this.command(ENTRY, {
      scripts: { create: enter, update: enter, delete: runnerCommand("leave-phase", "undo") },
      input: footprint,
      environment: this.revision(),
      options: { ...guarded, dependsOn: site.beforeEntry(needs) },
    });
    const declared = steps.reduce<pulumi.Resource[]>((after, step) => this.declare(step, after), [entry]);
    const last = this.finishCrds(declared);
    const rollback = this.command(ROLLBACK, {
      scripts: { create: NOTHING, delete: runnerCommand("wipe-phase", "undo") },
      input: { perimeter, outside: [] },
      options: { ...guarded, dependsOn: last },
    });
    this.readyMarker = this.command(READY_MARKER, {
      scripts: { create: runnerCommand("await-gate", "do"), delete: runnerCommand("unseal", "undo") },
      input: gate,
      environment: {
        ...this.revision(),
        NESTOR_DIGEST: planDigest(phase.plan),
        NESTOR_RESTARTS: site.reviewer.restartCount(phase) as Promise<string>,
      },
      options: { ...guarded, dependsOn: [rollback] },
    });
    // A preview must not plan to delete objects whose source it merely could not expand.
    const untouched = phase.missingSources.length ? site.stored : site.waiting;
    for (const resource of undeclaredObjects(untouched, phase.name, ownObjects(phase.plan)))
      keepAsStored(resource, this.scope(), [entry]);
    this.registerOutputs(recordOf(phase, planDigest(phase.plan), site));
  }

  private declare(step: Step, after: pulumi.Resource[]): pulumi.Resource[] {
    switch (step.kind) {
      case "objects": {
        const crds = step.objects.filter(isAppliedByTask);
        const others = step.objects.filter((object) => !isAppliedByTask(object));
        return this.objects(others, crds.length ? this.crds(crds, after) : after);
      }
      case "tasks":
        return step.tasks.length ? step.tasks.map((task) => this.task(task, after)) : after;
      case "wait": {
        const input = { checks: step.checks, timeoutSeconds: step.timeoutSeconds };
        // Waiting again whenever the phase changes keeps later steps behind a rollout that the change starts.
        const environment = { ...this.revision(), NESTOR_DIGEST: planDigest(this.phase.plan) };
        const scripts = { create: runnerCommand("await-gate", "do") };
        return [this.command(`wait/${step.name}`, { scripts, input, environment, options: { dependsOn: after } })];
      }
      case "source":
        throw new Error(`the source ${step.source} was not expanded`);
    }
  }

  private objects(objects: readonly KubeObject[], after: pulumi.Resource[]): pulumi.Resource[] {
    if (objects.length === 0) return after;
    return declareObjects(objects, this.scope(), after, (next, many) => this.junction(next, many));
  }

  private crds(crds: readonly KubeObject[], after: pulumi.Resource[]): pulumi.Resource[] {
    const { phase, site } = this;
    const unreleased = site.stored
      .filter((it) => phaseOfUrn(it.urn) === phase.name && !isReleasedCrd(it))
      .map(({ type, urn }) => `${kindOfType(type)} ${nameOfUrn(urn)}`);
    const withProvider = crds.filter(({ kind, metadata }) => unreleased.includes(`${kind} ${metadata.name}`));
    const name = this.hasCrdCommand ? `${CRDS}/${crds[0]?.metadata.name}` : CRDS;
    this.hasCrdCommand = true;
    const scripts = { create: runnerCommand(applyCrdsTask.name, "do") };
    const options = { dependsOn: this.objects(withProvider, after) };
    // So that it also runs when another step has dropped its CRDs.
    const all = ownObjects(phase.plan).filter(isAppliedByTask);
    const environment = { ...this.revision(), NESTOR_DIGEST: digestOf(all.map(({ metadata }) => metadata.name)) };
    return [this.command(name, { scripts, input: crdHashes(crds), environment, options })];
  }

  /** A phase that once had CRDs keeps a Command for them, which deletes the last ones. */
  private finishCrds(after: pulumi.Resource[]): pulumi.Resource[] {
    const { phase, site } = this;
    const hadCommand = site.stored.some(({ urn }) => isCrdCommand(urn) && phaseOfUrn(urn) === phase.name);
    const last = hadCommand && !this.hasCrdCommand ? this.crds([], after) : after;
    if (this.hasCrdCommand && !pulumi.runtime.isDryRun()) {
      const recorded = recordedCrds(site.stored, phase.name).flatMap((crd) => (isKeptCrd(crd) ? [] : crd.name));
      const dropped = recorded.filter((name) => !site.wantedCrds.has(name));
      keepCrdsForRunner(site.stack, phase.name, { declared: ownObjects(phase.plan).filter(isAppliedByTask), dropped });
    }
    return last;
  }

  private task(
    { name, run, undo, input, secretOutput, perHost, once, last, images = [] }: Task,
    after: pulumi.Resource[],
  ): pulumi.Resource {
    const command = this.command(`task/${name}`, {
      scripts: { create: runnerCommand(run, "do"), delete: undo && runnerCommand(undo, "undo") },
      input,
      environment: {
        ...(once ? this.asItRan(`task/${name}`, input) : this.revision()),
        ...(perHost ? { NESTOR_HOSTS: this.precheck.hostsDigest } : {}),
        ...(last
          ? { NESTOR_LAST: this.precheck.apply(() => this.site.othersThan(this.phase.name).then(() => "true")) }
          : {}),
      },
      options: { dependsOn: after, additionalSecretOutputs: secretOutput ? ["stdout"] : [] },
    });
    if (secretOutput) this.taskOutputs.set(name, command.stdout);
    for (const reference of images) this.images.set(reference, this.withDigest(reference, command));
    return command;
  }

  /** A preview does not know what a task that runs again returns, so it takes what the last run did. */
  private withDigest(reference: string, build: local.Command): pulumi.Output<string> {
    const named = (digest?: string): string => (digest ? `${reference}@${digest}` : reference);
    if (!pulumi.runtime.isDryRun()) return build.stdout.apply((output) => named(digestsIn(output)[reference]));
    return pulumi.output(named(recordedDigests(this.site.stored, this.phase.name)[reference] ?? UNKNOWN));
  }

  /** Stands for `many` before the wave that starts with `next`, so that state holds an edge for each resource and not for each pair. */
  private junction(next: KubeObject, many: pulumi.Resource[]): pulumi.Resource {
    const plan = { scripts: { create: NOTHING }, input: null, options: { dependsOn: many } };
    return this.command(`before/${next.kind}/${resourceNameOf(next)}`, plan);
  }

  private command(name: string, { scripts, input, environment, options }: CommandPlan): local.Command {
    const asJsonText = (value: string): string => JSON.stringify(value).slice(1, -1);
    return phaseCommand(this.site, this.phase.name, name, {
      scripts,
      input: fillText(JSON.stringify(input ?? null), this.values(), asJsonText),
      environment,
      options: { ...options, parent: this },
    });
  }

  private scope(): ObjectScope {
    const { phase, site } = this;
    const protectData = site.deleteGuard !== undefined;
    const shared = {
      provider: site.provider(),
      awaitsSchema: site.awaitsSchema,
      formerUrnOf: site.formerUrnOf,
      reviewer: site.reviewer,
    };
    return { ...shared, phase: phase.name, parent: this, values: this.values(), images: this.images, protectData };
  }

  /** A rename does not run the task again, and a revert does. */
  private asItRan(command: string, input: unknown): Record<string, string> {
    const { stored, stack } = this.site;
    const last = commandEnvironment(stored, this.phase.name, command);
    const from = revertedFrom(stored, this.phase.name, stack.scope);
    if (from) return { NESTOR_REVISION: digestOf([from, last?.NESTOR_REVISION]) };
    if (!last?.NESTOR_PHASE || last.NESTOR_INPUT !== JSON.stringify(input ?? null)) return {};
    return { NESTOR_PHASE: last.NESTOR_PHASE, ...(last.NESTOR_REVISION && { NESTOR_REVISION: last.NESTOR_REVISION }) };
  }

  private revision(): Record<string, pulumi.Input<string>> {
    return { NESTOR_REVISION: this.precheck.apply(({ revision }) => String(revision)) };
  }

  private values(): PlaceholderValues {
    return { seed: () => this.site.seed(), kept: this.site.kept, outputs: this.taskOutputs };
  }
}
