// Runs a chart's hooks as Helm does. They are read from the release's record, since they may be large or secret.
import { z } from "zod";
import { clusterOf } from "../../adapters/kube/credentials";
import type { KubeClient } from "../../adapters/kube/client";
import type { Stack } from "../../adapters/stack";
import { poll } from "../../adapters/system/wait";
import { diagnose } from "../../adapters/verdicts/checks/diagnosis";
import { Observer } from "../../adapters/verdicts/checks/observer";
import { messageOf, NestorError, Refusal } from "../../model/common/errors";
import type { Perimeter } from "../../model/phase";
import { describeRef, PHASE_LABEL, refOf, type KubeObject, type ObjectRef } from "../../model/phase/kube-object";
import { holdsData } from "../../model/phase/stateless";
import { namesOfPhase } from "../../model/topology/addons";
import { isDisposable } from "../../model/topology/destruction";
import { hooksFor, isDeletedAt, isHook, type HookEvent } from "../../model/upstream/charts/hooks";
import { dataOf, unpackRecord, type ReleaseRecord } from "../../model/upstream/charts/release-record";
import { fieldAt } from "../../model/upstream/objects";
import { conditionOf, holds, type Live } from "../../model/verdicts/health/live";
import { defineTask, type TaskContext } from "./task";

type Context = Omit<TaskContext<unknown>, "input">;

const DIAGNOSIS_SECONDS = 20;
const runsToEnd = ({ kind }: KubeObject): boolean => kind === "Job" || kind === "Pod";

/** Empty once it has succeeded, and undefined while it runs. */
function faultOf(hook: Live<unknown, { phase: string }> | undefined): string | undefined {
  if (!hook) return "was deleted before it ended";
  if (holds(hook, "Complete") || hook.status?.phase === "Succeeded") return "";
  if (!holds(hook, "Failed") && hook.status?.phase !== "Failed") return undefined;
  return `has failed: ${conditionOf(hook, "Failed")?.message ?? "its pod ended with an error"}`;
}

class HookRunner {
  /** The hooks that were there before, and may hold data. */
  private readonly spared = new Set<KubeObject>();

  constructor(
    private readonly context: Context,
    private readonly client: KubeClient,
    private readonly record: ReleaseRecord,
    private readonly seconds: number,
  ) {}

  async run(event: HookEvent): Promise<void> {
    const done: KubeObject[] = [];
    try {
      for (const hook of hooksFor(this.record.hooks, event)) {
        this.context.progress(`${event} hook: ${describeRef(refOf(hook))}`);
        await this.create(hook, event);
        if (runsToEnd(hook)) await this.awaitEnd(hook, event);
        done.unshift(hook);
      }
    } finally {
      for (const hook of done) if (isDeletedAt(hook, "hook-succeeded")) await this.delete(hook);
    }
  }

  private async delete(hook: KubeObject): Promise<void> {
    if (!this.spared.has(hook)) await this.client.deleteAndWait(refOf(hook), this.seconds);
  }

  /** What an earlier run left never blocks this one: a Job or a Pod is made again, and anything else updated. */
  private async create(hook: KubeObject, event: HookEvent): Promise<void> {
    const { stack, phase } = this.context;
    const found = await this.client.get(refOf(hook));
    const owner = found?.metadata.labels?.[PHASE_LABEL];
    // Before a take-over, Helm made it.
    if (found && !(owner ? namesOfPhase(stack.topology, phase).includes(owner) : isHook(found))) {
      throw new Refusal(
        `a ${event} hook of ${phase} would replace the ${describeRef(refOf(hook))}, which is not its own. ` +
          "Remove it, or turn that hook off in the chart's values.",
      );
    }
    if (found && holdsData(hook) && !isDisposable(stack.topology)) this.spared.add(hook);
    if (found && (runsToEnd(hook) || isDeletedAt(hook, "before-hook-creation"))) await this.delete(hook);
    const metadata = { ...hook.metadata, labels: { ...hook.metadata.labels, [PHASE_LABEL]: phase } };
    // A Job that goes as soon as it ends could not say how it ended.
    const spec = hook.kind === "Job" ? { ...(hook.spec as object), ttlSecondsAfterFinished: undefined } : hook.spec;
    const labelled = { ...hook, metadata, spec };
    await this.client.apply(JSON.parse(JSON.stringify(labelled, (_, value) => value ?? undefined))).catch((error) => {
      throw new NestorError(`The ${event} hook ${describeRef(refOf(hook))} was not created: ${messageOf(error)}`);
    });
  }

  private async awaitEnd(hook: KubeObject, event: HookEvent): Promise<void> {
    const object = refOf(hook);
    const look = async (): Promise<string | undefined> => faultOf(await this.client.get<Live>(object));
    const fault =
      (await poll({ seconds: this.seconds, pauseMs: 250 }, look, (seen) => seen !== undefined)) ??
      `has not ended after ${this.seconds} s`;
    const observer = new Observer(this.context.stack, DIAGNOSIS_SECONDS);
    const seen = fault ? await diagnose(observer, [{ kind: "rollout", object }]) : [];
    const ttlSecondsAfterFinished = fieldAt(hook, "spec", "ttlSecondsAfterFinished") ?? undefined;
    if (ttlSecondsAfterFinished !== undefined && (await this.client.get(object)))
      await this.client.patch(object, { spec: { ttlSecondsAfterFinished } });
    if (!fault) return;
    if (isDeletedAt(hook, "hook-failed")) await this.delete(hook);
    throw new NestorError([`The ${event} hook ${describeRef(object)} ${fault}`, ...seen].join("\n  "));
  }
}

export async function recordAt(client: KubeClient, ref: ObjectRef): Promise<ReleaseRecord | undefined> {
  const data = dataOf(await client.get(ref));
  return data && unpackRecord(data);
}

const schema = z.object({
  record: z.object({ resource: z.string(), namespace: z.string().optional(), name: z.string() }),
  id: z.string(),
  stage: z.enum(["pre", "post"]),
});

export const runHooks = defineTask("run-hooks", schema, async ({ input, ...context }) => {
  const { stack, phase } = context;
  const client = await clusterOf(stack);
  const record = await recordAt(client, input.record);
  if (record?.id !== input.id)
    throw new NestorError(`The ${describeRef(input.record)} is not the one that was planned. Run \`nestor up\` again.`);
  if (record.wasMounted) return;
  const verb = stack.scope?.revertTo ? "rollback" : record.revision === 1 ? "install" : "upgrade";
  const event = `${input.stage}-${verb}` as const;
  await new HookRunner(context, client, record, hookSeconds(stack, phase)).run(event);
});

/** Not in the task's input, where a change would run the hooks again. Helm's own default is 5 minutes. */
function hookSeconds({ topology }: Stack, phase: string): number {
  return topology.addons.find(({ name }) => name === phase)?.timeoutSeconds ?? 300;
}

/** Before a wipe. The record goes last, so that a second try runs no hook of a release that is gone. */
export async function uninstall(context: Context, { releases = [] }: Perimeter): Promise<void> {
  const { stack, phase } = context;
  for (const ref of releases) {
    const client = await clusterOf(stack);
    const record = await recordAt(client, ref);
    if (!record) continue;
    const runner = new HookRunner(context, client, record, hookSeconds(stack, phase));
    try {
      await runner.run("pre-delete");
      const objects = record.objects.filter(({ resource }) => !/^(namespace$|customresourcedef)/.test(resource));
      for (const object of hooksFor(record.hooks, "post-delete").length > 0 ? objects.reverse() : [])
        if ((await client.get(object))?.metadata.labels?.[PHASE_LABEL] === phase) await client.delete(object);
      await runner.run("post-delete");
    } catch (error) {
      if (!(error instanceof NestorError)) throw error;
      throw new NestorError(
        `${error.message}\nTo go on without the chart's hooks, run \`nestor kubectl -s ${stack.name} delete secret ` +
          `-n ${ref.namespace} ${ref.name}\`, and try again.`,
      );
    }
    await client.delete(ref);
  }
}
