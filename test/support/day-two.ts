// What the slow tests of a changing cluster share.
import fs from "node:fs";
import https from "node:https";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { clusterOf, verifiedCredentials } from "../../adapters/kube/credentials";
import { eventually } from "../../adapters/system/wait";
import { NestorError } from "../../model/common/errors";
import { image } from "../../model/upstream/images";
import { resolveVersion } from "../../model/topology/versions";
import type { Bench } from "./mounted";
import { succeeds } from "./project";
import { topologyText } from "./topology";

export const OLD_RELEASE = resolveVersion("1.33", "bundle");
export const NEW_RELEASE = resolveVersion("1.34", "bundle");

/** Nodes named cp… are control nodes. The layer brings the image that `deployWeb` uses. */
export function sandboxText(names: string[], rest: Record<string, unknown> = {}) {
  const nodes = names.map((name) => ({ name, roles: name.startsWith("cp") ? ["control", "worker"] : ["worker"] }));
  return topologyText({
    disposable: true,
    machines: { driver: "sandbox" },
    layers: ["storage-simple"],
    nodes,
    ...rest,
  });
}

export const up = (bench: Bench) => succeeds(bench.nestor("up", "--yes"));

export function rewrite({ project, name }: Bench, text: string) {
  project.write(`topologies/${name}.yaml`, text);
}

/** Repeats assertions until they hold. */
export function soon<T>(assertions: () => Promise<T>, seconds = 90) {
  return eventually("the cluster", seconds, () =>
    assertions().catch((error: Error) => Promise.reject(new NestorError(error.message))),
  );
}

/** Calls `once` over and over. The function that it returns stops that, and gives each call's outcome. */
export function keepCalling(once: (index: number) => Promise<boolean>) {
  const outcomes: boolean[] = [];
  let going = true;
  const loop = (async () => {
    while (going) {
      outcomes.push(await once(outcomes.length).catch(() => false));
      await sleep(200);
    }
  })();
  return {
    outcomes,
    async stop() {
      going = false;
      await loop;
    },
  };
}

/** Creates a ConfigMap, over a new connection. True once the API has acknowledged it. */
export function configMapWriter({ project, name }: Bench) {
  const { cluster, user } = verifiedCredentials(project.stack(name));
  const pem = (data: unknown) => Buffer.from(String(data), "base64");
  const options = {
    method: "POST",
    agent: false,
    servername: String(cluster["tls-server-name"]),
    ca: pem(cluster["certificate-authority-data"]),
    cert: pem(user["client-certificate-data"]),
    key: pem(user["client-key-data"]),
    headers: { "content-type": "application/json" },
  };
  return (object: string) =>
    new Promise<boolean>((resolve, reject) => {
      const url = `${cluster.server}/api/v1/namespaces/default/configmaps`;
      https
        .request(url, { ...options, signal: AbortSignal.timeout(2000) }, (answer) =>
          resolve(answer.resume().statusCode === 201),
        )
        .on("error", reject)
        .end(JSON.stringify({ metadata: { name: object } }));
    });
}

export const WEB_PORT = 30080;

/** A web server with a disruption budget of one pod, which finishes its requests when it is evicted. */
export async function deployWeb({ project, name }: Bench, replicas: number, placement: object) {
  const stack = project.stack(name);
  const labels = { app: "web" };
  const container = {
    name: "web",
    image: image(stack.topology, "busybox"),
    command: ["sh", "-c", "echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"],
    readinessProbe: { tcpSocket: { port: 8080 }, periodSeconds: 1 },
  };
  // httpd ignores SIGTERM, so it serves for all of the grace period.
  const pod = { containers: [container], terminationGracePeriodSeconds: 5, ...placement };
  const object = (apiVersion: string, kind: string, spec: object) => ({
    apiVersion,
    kind,
    metadata: { name: "web" },
    spec,
  });
  const selector = { matchLabels: labels };
  const items = [
    object("apps/v1", "Deployment", { replicas, selector, template: { metadata: { labels }, spec: pod } }),
    object("v1", "Service", { type: "NodePort", selector: labels, ports: [{ port: 8080, nodePort: WEB_PORT }] }),
    object("policy/v1", "PodDisruptionBudget", { minAvailable: 1, selector }),
  ];
  const kubectl = await clusterOf(stack);
  await kubectl.run(["apply", "-f", "-"], { input: JSON.stringify({ apiVersion: "v1", kind: "List", items }) });
  await kubectl.run(["rollout", "status", "deployment/web", "--timeout=90s"]);
}

export async function webAnswers(bench: Bench, node: string) {
  const url = `http://${bench.record()?.hosts[node]?.address}:${WEB_PORT}/`;
  return (await (await fetch(url, { signal: AbortSignal.timeout(5000) })).text()) === "ok\n";
}

/** Every version that the API server or a kubelet reports. */
export async function versionsOf(bench: Bench) {
  const kubelets = await bench.kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.kubeletVersion}");
  const { gitVersion } = JSON.parse(await bench.kubectl("get", "--raw", "/version"));
  return [...new Set([gitVersion, ...kubelets.split(" ")].map((text) => /[\d.]+/.exec(text)?.[0]))];
}

export async function etcdMembers(bench: Bench, via: string) {
  const tls = ["cacert=ca.crt", "cert=server.crt", "key=server.key"].map(
    (flag) => `--${flag.replace("=", "=/etc/kubernetes/pki/etcd/")}`,
  );
  const rows = (await bench.onNode(via, "etcdctl", ...tls, "member", "list")).split("\n");
  return Object.fromEntries(rows.map((row) => row.split(", ")).map(([id, , name]) => [name, id]));
}

/** A deleted Secret comes back, a later object goes, and the controllers work on. Leaves `backup.db` in the project. */
export async function verifyRestore(bench: Bench) {
  await bench.kubectl("create", "secret", "generic", "precious", "--from-literal=word=hello");
  const { stdout } = await succeeds(bench.nestor("etcd", "backup", "-o", "backup.db"));
  expect(stdout).toMatch(/\/etc\/kubernetes\/pki[^]*\/etc\/kubernetes\/enc/);
  expect(fs.statSync(path.join(bench.project.root, "backup.db")).mode & 0o777).toBe(0o600);
  await bench.kubectl("delete", "secret", "precious");
  const revisionOf = async (...object: string[]) =>
    BigInt(await bench.kubectl("create", ...object, "-o", "jsonpath={.metadata.resourceVersion}"));
  const lastRevision = await revisionOf("configmap", "later");

  await succeeds(bench.nestor("etcd", "restore", "backup.db", "--yes"));
  expect(atob(await bench.kubectl("get", "secret", "precious", "-o", "jsonpath={.data.word}"))).toBe("hello");
  expect(await bench.kubectl("get", "configmap", "later", "--ignore-not-found")).toBe("");
  expect(await revisionOf("namespace", "after")).toBeGreaterThan(lastRevision);
  await soon(() => bench.kubectl("get", "serviceaccount", "default", "-n", "after"));
}
