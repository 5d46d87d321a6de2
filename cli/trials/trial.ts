import { awaitGate } from "../../adapters/verdicts/checks/gate";
import { askFromNode } from "../../adapters/verdicts/checks/http";
import { Observer } from "../../adapters/verdicts/checks/observer";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { clusterOf } from "../../adapters/kube/credentials";
import { CLUSTER_CHECK, verifyIdentity } from "../../adapters/kube/guard";
import { findNodeUrl, type ExposedPort, type HttpAnswer, type NodeUrl } from "../../adapters/kube/node-urls";
import { foreignObjects, wipePerimeter } from "../../adapters/kube/perimeter";
import type { Stack } from "../../adapters/stack";
import { TRIAL, TRIAL_WEB, trialWebObjects, type TrialWeb } from "../../components/bricks/trial-web";
import { rolledOut } from "../../components/bricks/workload";
import { runTask } from "../../components/runner/lookup";
import type { TaskResult } from "../../components/runner/task";
import type { Check, Verdict } from "../../model/phase/checks";
import { isDisposable } from "../../model/topology/destruction";
import { messageOf, NestorError, Refusal, Unreachable } from "../../model/common/errors";
import { storagePhaseOf } from "../../model/topology/graph";
import { fail, holds, skip, type Finding } from "../../model/verdicts/health/live";
import { image } from "../../model/upstream/images";
import type { TaskCall } from "../../model/phase";
import { sequenceOf } from "../../model/phase/sequence";
import type { Topology } from "../../model/topology/types";
import { ensureTools } from "../../adapters/toolchain";
import type { LivePod } from "../../model/phase/live-objects";

const { namespace, name } = TRIAL_WEB;
const PERIMETER = { namespaces: [namespace] };
const WAIT_SECONDS = 180;
const ASK_SECONDS = 20;

export const WEB_PORT: ExposedPort = { namespace, via: { service: name }, scheme: "http", path: "/" };

export function hasStorage(topology: Topology): boolean {
  return sequenceOf(topology).includes(storagePhaseOf(topology.storage.backend));
}

/** What the checks on a live cluster share. */
export class Trial {
  private constructor(
    readonly stack: Stack,
    readonly kubectl: Kubectl,
  ) {}

  /** Throws `Unreachable` unless the stack's own cluster answers. */
  static async open(stack: Stack): Promise<Trial> {
    const kubectl = await clusterOf(stack);
    await ensureTools(["kubectl"], { root: stack.root, progress: console.error });
    const check = (await verifyIdentity(stack)).find(({ id }) => id === CLUSTER_CHECK);
    if (check?.status !== "ok") throw new Unreachable(check?.detail);
    return new Trial(stack, kubectl);
  }

  readonly progress = (text: string): void => console.error(`  ${text.trimEnd()}`);

  until(...checks: readonly Check[]): Promise<void> {
    return awaitGate(this.stack, { checks, timeoutSeconds: WAIT_SECONDS }, { progress: this.progress });
  }

  runTask(phase: string, { run, input }: TaskCall): Promise<TaskResult> {
    return runTask(run, { stack: this.stack, phase, input, log: () => undefined, progress: this.progress });
  }

  /** Starts the web server for `work`, and wipes it afterwards, with what an interrupted trial left. */
  async withWeb<T>(web: TrialWeb, work: () => Promise<T>): Promise<T> {
    const { kubectl } = this;
    const { topology } = this.stack;
    const force = isDisposable(topology);
    const wipe = (): Promise<void> => wipePerimeter(kubectl, TRIAL, PERIMETER, { force, log: this.progress });
    if ((await foreignObjects(kubectl, TRIAL, PERIMETER, [])).length > 0) {
      throw new Refusal(`the namespace ${namespace} exists and is not nestor's. Trials need that name: free it.`);
    }
    await wipe();
    const loadImages = { run: "load-images", input: { images: [image(topology, "busybox")] } };
    await this.runTask(TRIAL, loadImages);
    try {
      for (const object of trialWebObjects(topology, web)) await kubectl.create(object);
      await this.untilServed();
      return await work();
    } finally {
      await wipe();
    }
  }

  untilServed(): Promise<void> {
    return this.until(rolledOut(TRIAL_WEB), { kind: "http", ...WEB_PORT });
  }

  async webPod(): Promise<LivePod> {
    const pods = await this.kubectl.list<LivePod>(["pod"], { namespace });
    const pod = pods.find((candidate) => holds(candidate, "Ready") && !candidate.metadata.deletionTimestamp);
    if (!pod) throw new NestorError(`the trial's pod in ${namespace} is no longer ready`);
    return pod;
  }

  ask(target: NodeUrl): Promise<HttpAnswer> {
    return askFromNode(new Observer(this.stack, ASK_SECONDS), target);
  }

  async page(): Promise<{ url: string; text: string }> {
    const found = await findNodeUrl(this.kubectl, WEB_PORT);
    if ("problem" in found) throw new NestorError(found.problem);
    const answer = await this.ask(found);
    if ("error" in answer) throw new NestorError(`${found.url} does not answer: ${answer.error}`);
    return { url: found.url, text: answer.body.trim() };
  }
}

/** A check that could not reach its target is `skip`. A guard's refusal is no verdict, and ends the command. */
export async function verdictOf(id: string, check: () => Promise<Finding>): Promise<Verdict> {
  try {
    return { id, ...(await check()) };
  } catch (error) {
    if (error instanceof Refusal || !(error instanceof NestorError)) throw error;
    return { id, ...(error instanceof Unreachable ? skip : fail)(messageOf(error)) };
  }
}
