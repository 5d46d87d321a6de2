import { randomBytes } from "node:crypto";
import { NestorError } from "../../../model/common/errors";
import { conditionOf, holds, type Live } from "../../../model/verdicts/health/live";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { Probe } from "./probes";
import type { KubeClient } from "../../../adapters/kube/client";
import { poll } from "../../../adapters/system/wait";
import type { LivePod } from "../../../model/phase/live-objects";

const DEADLINE_SECONDS = 300;

function jobOf({ namespace, pod }: Probe, name: string, env: Readonly<Record<string, string>>): KubeObject {
  // The kubelet copies that file into the pod's status, so no route to the pod is needed.
  const added = Object.entries({ ...env, REPORT_FILE: "/dev/termination-log" }).map(([key, value]) => ({
    name: key,
    value,
  }));
  const containers = pod.containers.map((container) => ({ ...container, env: [...(container.env ?? []), ...added] }));
  const template = { spec: { ...pod, containers, restartPolicy: "Never" } };
  const spec = { backoffLimit: 0, activeDeadlineSeconds: DEADLINE_SECONDS, ttlSecondsAfterFinished: 600, template };
  return { apiVersion: "batch/v1", kind: "Job", metadata: { namespace, name }, spec };
}

async function awaitReport(client: KubeClient, namespace: string, name: string): Promise<string> {
  let seen = "it has no running pod";
  const look = async (): Promise<{ ended: boolean; report?: string }> => {
    const job = await client.get<Live>({ resource: "job.batch", namespace, name });
    const [pod] = await client.list<LivePod>("pod", { namespace, selector: `job-name=${name}` });
    const { terminated, waiting } = pod?.status?.containerStatuses?.[0]?.state ?? {};
    seen = waiting?.message ?? waiting?.reason ?? (job && conditionOf(job, "Failed")?.message) ?? seen;
    return { ended: terminated !== undefined || !job || holds(job, "Failed"), report: terminated?.message };
  };
  const { report } = await poll({ seconds: DEADLINE_SECONDS, pauseMs: 1000 }, look, ({ ended }) => ended);
  if (report?.startsWith("{")) return report;
  throw new NestorError(`The job ${namespace}/${name} gave no report: ${seen}.`);
}

/** Runs a probe as a Job of its own, returns its report, and removes the Job. */
export async function runProbe<Report>(
  client: KubeClient,
  probe: Probe,
  env: Readonly<Record<string, string>> = {},
): Promise<Report> {
  const name = `${probe.name}-${randomBytes(3).toString("hex")}`;
  await client.create(jobOf(probe, name, env));
  try {
    return JSON.parse(await awaitReport(client, probe.namespace, name)) as Report;
  } finally {
    // Its time to live removes it otherwise.
    await client.delete({ resource: "job.batch", namespace: probe.namespace, name }).catch(() => undefined);
  }
}
