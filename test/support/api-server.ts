// A real Kubernetes API on loopback. No kubelet and no workload controller runs, so a test writes the statuses.
import { spawn, type ChildProcess } from "node:child_process";
import { generateKeyPairSync, randomBytes, X509Certificate } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { writeAtomically } from "../../adapters/system/files";
import { updateRecord } from "../../adapters/stack/identity-record";
import { Kubectl } from "../../adapters/kube/kubectl";
import { requestUrl } from "../../adapters/kube/node-urls";
import { lastLines } from "../../adapters/system/process";
import { packageRoot, toolPath } from "../../adapters/system/project";
import type { Stack } from "../../adapters/stack";
import { holds, type Live } from "../../model/verdicts/health/live";
import type { Workload } from "../../model/verdicts/health/objects";
import type { ObjectRef } from "../../model/phase/kube-object";
import { ensureTools } from "../../adapters/toolchain";
import { hasSharedCrds, sharedCrds } from "./crds";

export { hasSharedCrds, sharedCrds };

const START_SECONDS = 150;

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => net.createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as net.AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

function flags(values: Record<string, string | number | boolean>) {
  return Object.entries(values).map(([name, value]) => `--${name}=${value}`);
}

export class ApiServer {
  readonly folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-api-"));
  readonly kubeconfig = path.join(this.folder, "kubeconfig");
  readonly kubectl = new Kubectl({ kubeconfig: this.kubeconfig, context: "test" }, packageRoot);
  private readonly token = randomBytes(16).toString("hex");
  private readonly children = new Map<string, ChildProcess>();
  private url = "";

  /** Applies on the server side, under strict validation. */
  async apply(...objects: readonly object[]) {
    const input = JSON.stringify({ apiVersion: "v1", kind: "List", items: objects });
    await this.kubectl.run(["apply", "--server-side", "--force-conflicts", "--validate=strict", "-f", "-"], { input });
  }

  /** Merges into an object's status, as its controller would. */
  async writeStatus({ resource, namespace = "default", name }: ObjectRef, status: object) {
    const patch = ["patch", resource, name, "-n", namespace, "--type=merge", "-p", JSON.stringify({ status })];
    const outcome = await this.kubectl.attempt([...patch, "--subresource=status"]);
    // Some kinds, such as Argo CD's Application, keep their status in the object itself.
    if (outcome.stderr.includes("NotFound")) await this.kubectl.run(patch);
    else if (outcome.exitCode !== 0) throw new Error(outcome.stderr);
  }

  /** Writes the status of a Deployment, StatefulSet or DaemonSet that has rolled out, or of a Job that has succeeded. */
  async markRolledOut(ref: ObjectRef) {
    const object = await this.kubectl.get<Workload & Live<unknown, { completionTime: string }>>(ref);
    if (!object) throw new Error(`${ref.resource} ${ref.name} does not exist`);
    const count = object.spec?.replicas ?? 1;
    const now = new Date().toISOString();
    const seen = { observedGeneration: object.metadata.generation };
    const pods = { ...seen, replicas: count, updatedReplicas: count, readyReplicas: count, availableReplicas: count };
    const scheduled = { desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 1 };
    const conditions = ["SuccessCriteriaMet", "Complete"].map((type) => ({ type, status: "True" }));
    const byKind: Record<string, object> = {
      DaemonSet: { ...seen, ...scheduled, numberReady: 1, numberAvailable: 1 },
      Job: { startTime: now, completionTime: now, succeeded: 1, conditions },
    };
    if (!object.status?.completionTime) await this.writeStatus(ref, byKind[object.kind] ?? pods);
  }

  /** Creates or updates a Node, Ready and on loopback unless told otherwise. */
  async addNode(name: string, { ready = true, address = "127.0.0.1", version = "1.34.3" } = {}) {
    await this.apply({ apiVersion: "v1", kind: "Node", metadata: { name } });
    await this.writeStatus(
      { resource: "node", name },
      {
        conditions: [{ type: "Ready", status: ready ? "True" : "False" }],
        addresses: [{ type: "InternalIP", address }],
        nodeInfo: { kubeletVersion: `v${version}` },
      },
    );
  }

  /** Installs the shared CRD bundles whose file names start so (`rook`, `cert-manager`), or all of them. */
  async loadCrds(...bundles: readonly string[]) {
    const crds = sharedCrds(...bundles);
    await this.apply(...crds);
    const names = crds.map(({ metadata }) => `crd/${metadata.name}`);
    // `kubectl wait` fails on a CRD that has no conditions yet.
    for (; ; await sleep(200)) {
      const found = JSON.parse(await this.kubectl.run(["get", ...names, "-o", "json"]));
      if ((found.items ?? [found]).every((crd: Live) => holds(crd, "Established"))) return;
    }
  }

  /** Makes this the stack's cluster: an identity record with its fingerprint and no hosts, and its credentials. */
  async bind(stack: Stack) {
    const file = path.resolve(stack.root, stack.topology.kubeconfig ?? path.join(stack.folder, "kubeconfig"));
    writeAtomically(file, this.kubeconfigText(stack.name));
    const fingerprint = new X509Certificate(this.certificates()).fingerprint256.replaceAll(":", "").toLowerCase();
    await updateRecord(stack, (record) => ({ mounted: false, ...record, fingerprint }));
  }

  /** The API accepts connections and answers nothing, as behind a dead link, until `thaw`. */
  freeze() {
    this.children.get("kube-apiserver")?.kill("SIGSTOP");
  }

  thaw() {
    this.children.get("kube-apiserver")?.kill("SIGCONT");
  }

  /** The API refuses connections from now on. */
  async powerOff() {
    const running = [...this.children.values()].filter((child) => child.exitCode === null && !child.signalCode);
    await Promise.all(running.map((child) => child.kill("SIGKILL") && once(child, "exit")));
  }

  /** Safe to repeat. */
  async stop() {
    await this.powerOff();
    fs.rmSync(this.folder, { recursive: true, force: true });
  }

  async start(serviceCidr: string, callsWebhooks: boolean, clientCa: string, runtimeConfig: string) {
    const [client, peer, port] = await freePorts(3);
    const etcd = `http://127.0.0.1:${client}`;
    const key = generateKeyPairSync("ec", { namedCurve: "P-256" }).privateKey.export({ type: "sec1", format: "pem" });
    fs.writeFileSync(path.join(this.folder, "accounts.key"), key);
    fs.writeFileSync(path.join(this.folder, "tokens.csv"), `${this.token},admin,admin,system:masters\n`);
    this.url = `https://127.0.0.1:${port}`;
    this.launch("etcd", {
      "data-dir": "etcd",
      "listen-client-urls": etcd,
      "advertise-client-urls": etcd,
      "listen-peer-urls": `http://127.0.0.1:${peer}`,
      "unsafe-no-fsync": true,
    });
    this.launch("kube-apiserver", {
      "etcd-servers": etcd,
      "bind-address": "127.0.0.1",
      "advertise-address": "127.0.0.1",
      "endpoint-reconciler-type": "none",
      "secure-port": `${port}`,
      "cert-dir": ".",
      "token-auth-file": "tokens.csv",
      "client-ca-file": clientCa,
      "runtime-config": runtimeConfig,
      "authorization-mode": "RBAC",
      "allow-privileged": true,
      "service-cluster-ip-range": serviceCidr,
      "service-account-issuer": "https://kubernetes.default.svc",
      "service-account-key-file": "accounts.key",
      "service-account-signing-key-file": "accounts.key",
      // Each of these waits for a controller that does not run here.
      "disable-admission-plugins": [
        "ServiceAccount,StorageObjectInUseProtection,TaintNodesByCondition",
        ...(callsWebhooks ? [] : ["MutatingAdmissionWebhook,ValidatingAdmissionWebhook"]),
      ].join(),
    });
    await this.untilReady();
    fs.writeFileSync(this.kubeconfig, this.kubeconfigText("test"), { mode: 0o600 });
    this.launch("kube-controller-manager", {
      kubeconfig: this.kubeconfig,
      controllers: "namespace-controller,garbage-collector-controller",
      "leader-elect": false,
      "secure-port": 0,
    });
  }

  private launch(program: string, values: Parameters<typeof flags>[0]) {
    const log = fs.openSync(path.join(this.folder, `${program}.log`), "w");
    // With the parent-death signal, a test run that is killed leaves no server behind.
    const args = ["--pdeathsig", "KILL", toolPath(program, packageRoot), ...flags(values)];
    this.children.set(program, spawn("setpriv", args, { cwd: this.folder, stdio: ["ignore", log, log] }));
    fs.closeSync(log);
  }

  private async untilReady() {
    for (const deadline = Date.now() + START_SECONDS * 1000; ; await sleep(200)) {
      const answer = await requestUrl(`${this.url}/readyz`, 5);
      if ("status" in answer && answer.status === 200) return;
      const [ended] = [...this.children].find(([, child]) => child.exitCode !== null) ?? [];
      if (!ended && Date.now() < deadline) continue;
      const log = fs.readFileSync(path.join(this.folder, `${ended ?? "kube-apiserver"}.log`), "utf8");
      throw new Error(`The test API server did not start:\n${lastLines(log, 15)}`);
    }
  }

  private certificates() {
    return fs.readFileSync(path.join(this.folder, "apiserver.crt"));
  }

  private kubeconfigText(name: string) {
    const cluster = { server: this.url, "certificate-authority-data": this.certificates().toString("base64") };
    return JSON.stringify({
      apiVersion: "v1",
      kind: "Config",
      "current-context": name,
      clusters: [{ name, cluster }],
      users: [{ name: `${name}-admin`, user: { token: this.token } }],
      contexts: [{ name, context: { cluster: name, user: `${name}-admin` } }],
    });
  }
}

/** Give the `beforeAll` that calls it three minutes, and `stop()` the server in `afterAll`. */
export async function startApiServer({
  serviceCidr = "10.96.0.0/12",
  callsWebhooks = true,
  clientCa = "",
  runtimeConfig = "",
} = {}): Promise<ApiServer> {
  await ensureTools(["kubectl", "api-server"], { root: packageRoot, progress: console.error });
  const server = new ApiServer();
  await server.start(serviceCidr, callsWebhooks, clientCa, runtimeConfig).catch(async (error) => {
    await server.stop();
    throw error;
  });
  return server;
}
