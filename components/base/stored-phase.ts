// A phase that is declared from state, so that the engine finds nothing to change in it, under bare `pulumi` too.
import { local } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { declarationsOf, heldDeclarations } from "../../model/engine/declarations";
import { isStoredObject } from "../../model/engine/owners";
import { ENTRY, READY_MARKER, RETIRED, runnerCommand } from "../../model/engine/runner-call";
import {
  commandOfUrn,
  isPhaseCommand,
  nameOfUrn,
  PHASE_TYPE,
  phaseOfUrn,
  type StateResource,
} from "../../model/engine/state";
import { retirePhase } from "../runner/lifecycle";
import { keepAsStored } from "./objects";
import { guardsOf, phaseCommand, type DeclaredPhase, type PhaseSite } from "./phase";
import type { DormantPhase } from "./scope";

export class StoredPhase extends pulumi.ComponentResource implements DeclaredPhase {
  /** Its entry, if its mount never finished. No phase that needs it is then applied. */
  readonly readyMarker: local.Command;
  /** What stands for each resource of state: itself or, if it goes, what it came after. */
  private readonly declared = new Map<string, pulumi.Resource[]>();

  constructor(
    private readonly phase: DormantPhase,
    private readonly site: PhaseSite,
    needs: readonly DeclaredPhase[],
  ) {
    super(PHASE_TYPE + phase.name, phase.name);
    const retires = phase.standing.state === "retired";
    const marker = phase.kept.find(({ urn }) => isPhaseCommand(urn, READY_MARKER));
    // What follows the ready marker, such as the seed under `bootstrap`, is the whole stack's.
    const isOwn = (it: StateResource): boolean =>
      (isStoredObject(it) || commandOfUrn(it.urn) !== undefined) && !it.dependencies?.includes(marker?.urn ?? "");
    // One that a killed replacement left is either gone already, or about to go.
    const kept = phase.kept.filter((it) => isOwn(it) && !it.delete && !it.pendingReplacement);
    const commands = new Map<string | undefined, local.Command>();
    for (const resource of kept.filter((it) => !retires || it !== marker)) {
      const after = isPhaseCommand(resource.urn, ENTRY) ? site.beforeEntry(needs) : this.before(resource);
      const declared = this.keep(resource, after);
      this.declared.set(resource.urn, [declared]);
      if (!isStoredObject(resource)) commands.set(commandOfUrn(resource.urn), declared as local.Command);
    }
    this.readyMarker = retires
      ? this.retiredMarker([...commands.values()])
      : ((commands.get(READY_MARKER) ?? commands.get(ENTRY)) as local.Command);
    // The marker of a retired phase no longer says whose gate held.
    const declarations = (retires ? heldDeclarations : declarationsOf)(site.stored, phase.name);
    this.registerOutputs(declarations.length > 0 ? { declarations } : {});
  }

  private before({ dependencies = [] }: StateResource): pulumi.Resource[] {
    const found = dependencies.flatMap((urn) => {
      if (!this.declared.has(urn)) {
        const gone = this.site.stored.find((it) => it.urn === urn);
        const wasOwn = gone && phaseOfUrn(gone.formerUrn ?? urn) === this.phase.name;
        this.declared.set(urn, wasOwn ? this.before(gone) : []);
      }
      return this.declared.get(urn) ?? [];
    });
    return [...new Set(found)];
  }

  private keep(resource: StateResource, dependsOn: pulumi.Input<pulumi.Resource[]>): pulumi.Resource {
    const { site } = this;
    if (isStoredObject(resource)) {
      const scope = { parent: this, provider: site.provider(), protectData: site.deleteGuard !== undefined };
      return keepAsStored(resource, scope, dependsOn);
    }
    const { urn, formerUrn, additionalSecretOutputs } = resource;
    const guards = resource.resourceHooks || resource.protect ? guardsOf(site) : {};
    const options = { ...guards, parent: this, dependsOn, aliases: formerUrn ? [formerUrn] : [] };
    return new local.Command(nameOfUrn(urn), {}, { ...options, additionalSecretOutputs, ignoreChanges: ["*"] });
  }

  /** The engine deletes the workloads once this is done, at the end of the run. */
  private retiredMarker(dependsOn: pulumi.Resource[]): local.Command {
    return phaseCommand(this.site, this.phase.name, READY_MARKER, {
      scripts: { create: runnerCommand(retirePhase.name, "do"), delete: runnerCommand("unseal", "undo") },
      input: JSON.stringify({ checks: [], timeoutSeconds: 0 }),
      environment: { NESTOR_DIGEST: RETIRED },
      options: { ...guardsOf(this.site), parent: this, dependsOn },
    });
  }
}
