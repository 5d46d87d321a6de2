// A user's own workload, with a claim at /data.
import { clusterOf } from "../../adapters/kube/credentials";
import { defaultLevelPolicy, ENFORCE } from "../../model/cluster/pod-security";
import { refOf } from "../../model/phase/kube-object";
import { image } from "../../model/upstream/images";
import type { Bench } from "./mounted";

export async function deployKeeper(
  { project, name: stackName }: Bench,
  name: string,
  node: string,
  container: any = {},
) {
  const stack = project.stack(stackName);
  const { script = "exec sleep 99999", env = {}, volumes = [], mounts = [], storageClassName } = container;
  const pod = {
    nodeSelector: { "kubernetes.io/hostname": node },
    terminationGracePeriodSeconds: 1,
    securityContext: { runAsUser: 65534, runAsGroup: 65534 },
    containers: [
      {
        name,
        image: image(stack.topology, "busybox"),
        command: ["sh", "-c", script],
        env: Object.entries(env).map(([key, value]) => ({ name: key, value })),
        volumeMounts: [{ name: "data", mountPath: "/data" }, { name: "tmp", mountPath: "/tmp" }, ...mounts],
      },
    ],
    volumes: [{ name: "data", persistentVolumeClaim: { claimName: name } }, { name: "tmp", emptyDir: {} }, ...volumes],
  };
  const labels = { app: name };
  const claim = { storageClassName, accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } };
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  const items = [
    { apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: { name }, spec: claim },
    { apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec },
  ];
  const kubectl = await clusterOf(stack);
  const isClosed = await kubectl.get(refOf(defaultLevelPolicy()[0]!));
  if (isClosed && volumes.some(({ hostPath }) => hostPath))
    await kubectl.run(["label", "--overwrite", "namespace", "default", `${ENFORCE}=privileged`]);
  await kubectl.run(["apply", "-f", "-"], { input: JSON.stringify({ apiVersion: "v1", kind: "List", items }) });
  const { exitCode } = await kubectl.attempt(["rollout", "status", `deployment/${name}`, "--timeout=180s"]);
  if (exitCode === 0) return;
  const said = await kubectl.attempt(["logs", `deployment/${name}`]);
  throw new Error(`${name} did not start:\n${said.stdout}${said.stderr}\n${await kubectl.run(["get", "events"])}`);
}

export const inKeeper = (bench: Bench, name: string, script: string) =>
  bench.kubectl("exec", `deployment/${name}`, "--", "sh", "-c", script);
