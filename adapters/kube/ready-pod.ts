import type { KubeClient } from "./client";

/** Whether a Deployment has a pod to run a command in. */
export async function hasReadyPod(client: KubeClient, name: { namespace: string; name: string }): Promise<boolean> {
  const found = await client.get<{ status?: { readyReplicas?: number } }>({ resource: "deployment.apps", ...name });
  return Boolean(found?.status?.readyReplicas);
}
