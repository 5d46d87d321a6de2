// Plays the workload controllers on a bare API server, and notes each Job that runs.
import { setTimeout as sleep } from "node:timers/promises";
import { ApiClient, pathOf } from "./api-client";
import type { ApiServer } from "./api-server";

/** The API server is the whole cluster here, so there is no machine to make and nothing to bootstrap. */
export const PROGRAM_WITHOUT_NODES = `import { mountStack } from "./components/base/mount";
  export = mountStack({ phases: ["machines", "bootstrap"].map((name) => ({
    name, plan: () => ({ perimeter: {}, steps: [], gate: { checks: [], timeoutSeconds: 1 } }) })) });`;

function rolledOut({ kind, metadata: { generation }, spec: { replicas = 1 } }: any) {
  const counts =
    kind === "DaemonSet"
      ? ["desiredNumberScheduled", "currentNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"]
      : ["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"];
  return { observedGeneration: generation, ...Object.fromEntries(counts.map((count) => [count, replicas])) };
}

function ended(succeeds: boolean) {
  const now = new Date().toISOString();
  const types = succeeds ? ["SuccessCriteriaMet", "Complete"] : ["FailureTarget", "Failed"];
  const conditions = types.map((type) => ({ type, status: "True", message: succeeds ? "" : "it was told to fail" }));
  return { startTime: now, conditions, ...(succeeds ? { completionTime: now, succeeded: 1 } : { failed: 1 }) };
}

export class Workloads {
  /** As `namespace/name`, in the order in which they ran. */
  readonly jobs: string[] = [];
  /** Sees each Job while it runs, and says whether it succeeds. */
  onJob: (job: any) => boolean | Promise<boolean> = () => true;

  constructor(private readonly server: ApiServer) {}

  async during<T>(work: Promise<T>): Promise<T> {
    const api = new ApiClient(this.server);
    let isOver = false;
    work.finally(() => (isOver = true)).catch(() => undefined);
    for (; !isOver; await sleep(1000)) {
      for (const kind of ["Deployment", "StatefulSet", "DaemonSet"]) {
        for (const it of await api.list("apps/v1", kind))
          if (it.status.observedGeneration !== it.metadata.generation)
            await api.call("PATCH", `${pathOf(it)}/status`, { status: rolledOut(it) });
      }
      for (const job of (await api.list("batch/v1", "Job")).filter(({ status }) => !status.startTime)) {
        this.jobs.push(`${job.metadata.namespace}/${job.metadata.name}`);
        await api.call("PATCH", `${pathOf(job)}/status`, { status: ended(await this.onJob(job)) });
      }
    }
    api.close();
    return work;
  }
}
