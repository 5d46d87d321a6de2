// Servers whose cluster addresses this machine has no route to: real sshd, and a real API server behind each.
// Each case starts from the one before.
import execa from "execa";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "yaml";
import { examine } from "../../adapters/cluster/adoption";
import { attemptPlaybook } from "../../adapters/ansible/run";
import { judge } from "../../adapters/verdicts/checks";
import { credentialsPath, verifiedCredentials, publishContext } from "../../adapters/kube/credentials";
import { registerHosts } from "../../adapters/hosts/register";
import { recordPath, requireRecord } from "../../adapters/stack/identity-record";
import { toolPath } from "../../adapters/system/project";
import { closeConnections, tunnelSocket } from "../../adapters/hosts/ssh";
import { ensureTools } from "../../adapters/toolchain";
import { tunnelPort } from "../../adapters/hosts/tunnel";
import { exposureOf } from "../../components/bricks/exposure";
import { TRIAL_WEB } from "../../components/bricks/trial-web";
import type { Verdict } from "../../model/phase/checks";
import type { Live } from "../../model/verdicts/health/live";
import { kubeconfigOf } from "../../model/hosts/kubeconfig";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, exits, succeeds } from "../support/project";
import { SSH_USER, SshHosts } from "../support/ssh-hosts";
import { toyProgram } from "../support/toy-phases";

jest.setTimeout(240_000);

const PRIVATE = { cp1: "10.1.0.11", cp2: "10.1.0.12" };
/** The default route's side, which this machine does not reach either. */
const PUBLIC = { cp1: "198.51.100.11", cp2: "198.51.100.12" };
const VPN = { operator: "100.100.0.1", cp1: "100.100.0.11", cp2: "100.100.0.12" };
const GATE = "192.0.2.2";
const NODES = ["cp1", "cp2"] as const;
const VIP = "10.1.0.100";
const UI_PORT = 31_555;
const DEAD_PROXY = "http://127.0.0.1:9";
const env = {
  PULUMI_CONFIG_PASSPHRASE: "only-for-this-test",
  ...Object.fromEntries(["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map((name) => [name, DEAD_PROXY])),
  NO_PROXY: undefined,
  no_proxy: undefined,
};

const project = createProject({ index: toyProgram(false, ["backup-schedule"]) });
const hosts = new SshHosts();
const login = { certificate: path.join(project.home, "admin.crt"), key: path.join(project.home, "admin.key") };
let api: ApiServer;
let stranger: ApiServer | undefined;
let relay: net.Server;
/** The server that answers at the VIP. */
let answering: ApiServer;

const stack = () => project.stack("site");
const nestor = (...args: string[]) => project.nestor(["-s", "site", ...args], { env });
const pulumi = (...args: string[]) => project.pulumi([...args, "-s", "site"], { env });
const sh = (node: string, script: string) => hosts.sh(node, script);
const checksOf = async (...args: string[]) => JSON.parse((await nestor(...args, "--json")).stdout).checks as Verdict[];
const faults = async () =>
  (await checksOf("doctor")).filter(({ id, status }) => id.startsWith("cp") && status === "fail");
const portalUrl = async () =>
  JSON.parse((await succeeds(nestor("access", "portal-ui", "--json"))).stdout).endpoints[0].url as string;

const uid = async () => (await api.kubectl.get<Live>({ resource: "namespace", name: "top" }))!.metadata.uid;

function declare({ bastion = true, named = PRIVATE as Record<string, string>, layers = [] as string[] } = {}) {
  const nodes = NODES.map((name) => ({
    name,
    roles: ["control", "worker"],
    address: (bastion ? PUBLIC : VPN)[name],
    private_address: named[name],
  }));
  const file = {
    ssh: { user: SSH_USER, key: hosts.key, bastion: bastion ? `${SSH_USER}@${GATE}` : undefined },
    network: { control_plane_lb: { mode: "keepalived", vip: VIP } },
    nodes,
    layers,
  };
  project.write("topologies/site.yaml", stringify(file));
}

/** With a client certificate, as in kubeadm's admin.conf. */
function storeServer(server: string, name: string) {
  const { cluster } = verifiedCredentials(stack());
  const user = {
    "client-certificate-data": fs.readFileSync(login.certificate, "base64"),
    "client-key-data": fs.readFileSync(login.key, "base64"),
  };
  const moved = { cluster: { ...cluster, server, "tls-server-name": name }, user };
  fs.writeFileSync(credentialsPath(stack()), JSON.stringify(kubeconfigOf("site", moved)));
}

/** As the role that restarts nodes asks the API, from this machine. */
async function askFromPlaybook() {
  const argv = ["{{ lookup('env', 'NESTOR_KUBECTL') }}", "--context=site", "get", "namespace", "default"];
  project.write("ask.yaml", stringify([{ hosts: "localhost", gather_facts: false, tasks: [{ command: { argv } }] }]));
  jest.replaceProperty(process, "env", { ...process.env, ...env });
  return attemptPlaybook(stack(), path.join(project.root, "ask.yaml"), {}).finally(() => jest.restoreAllMocks());
}

async function servePage(port: number, page: string, text: string) {
  await sh("cp1", `mkdir /srv/${port}; echo ${text} >/srv/${port}/${page}`);
  await hosts.serve("cp1", port, ["python3", "-m", "http.server", "-d", `/srv/${port}`, String(port)]);
}

beforeAll(async () => {
  await ensureTools(["runner", "kubectl", "ansible"], { root: project.root, progress: console.error });
  const subject = ["-subj", "/O=system:masters/CN=admin", "-out", login.certificate, "-keyout", login.key];
  await execa("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", ...subject]);
  answering = api = await startApiServer({ clientCa: login.certificate });
  await hosts.join({ device: "front", address: "192.0.2.1" });
  await hosts.join({ device: "tailscale0", address: VPN.operator });
  await hosts.start("gate", [
    { device: "front", address: GATE },
    { device: "public", address: "198.51.100.1" },
  ]);
  for (const node of NODES) {
    await hosts.start(node, [
      { device: "inner", address: PRIVATE[node] },
      { device: "public", address: PUBLIC[node] },
      { device: "tailscale0", address: VPN[node] },
    ]);
    await sh(node, `ip route add default via 198.51.100.1; ip address add ${VIP}/32 dev lo`);
  }
  relay = net.createServer((client) => {
    const { server } = JSON.parse(fs.readFileSync(answering.kubeconfig, "utf8")).clusters[0].cluster;
    const upstream = net.connect(Number(new URL(server).port), "127.0.0.1");
    client
      .on("error", () => upstream.destroy())
      .pipe(upstream.on("error", () => client.destroy()))
      .pipe(client);
  });
}, 300_000);

afterAll(async () => {
  await closeConnections(stack());
  relay?.close();
  await Promise.all([hosts.stop(), api?.stop(), stranger?.stop()]);
  project.remove();
});

test("the preflight names a missing address, a range that hides a route, and an sshd that forwards nothing", async () => {
  declare({ named: { ...PRIVATE, cp2: "10.1.0.99" } });
  const setting = "/etc/ssh/sshd_config.d/00-test.conf";
  await sh("cp1", `ip route add 10.100.7.0/24 via 10.1.0.1; echo AllowTcpForwarding no >${setting}`);
  expect(await faults()).toMatchObject([
    { id: "cp1/forwarding" },
    { id: "cp1/ranges", detail: expect.stringMatching(/service_cidr .* its route to 10.100.7.0\/24 on inner/) },
    { id: "cp2/address", detail: expect.stringContaining("10.1.0.12 on inner") },
  ]);
  await expect(registerHosts(stack())).rejects.toThrow("nothing was changed");
  await sh("cp1", `ip route delete 10.100.7.0/24; rm ${setting}`);
});

test("a host with no iproute2 is told so", async () => {
  declare();
  await sh("cp2", "mv /usr/sbin/ip /root");
  const found = await faults();
  await sh("cp2", "mv /root/ip /usr/sbin");
  expect(found).toMatchObject([{ id: "cp2/reach", detail: expect.stringContaining("Install iproute2") }]);
});

test("a host with no python3 passes, and the VPN's address is not taken for the cluster", async () => {
  declare({ bastion: false, named: {} });
  await sh("cp1", "mv /usr/bin/python3 /root");
  const checks = await checksOf("doctor");
  await sh("cp1", "mv /root/python3 /usr/bin");
  expect(checks.filter(({ id, status }) => id.startsWith("cp") && status !== "ok")).toEqual([]);
  const detailOf = (check: string) => checks.find(({ id }) => id === `cp1/${check}`)?.detail;
  expect(detailOf("python")).toContain("python3 is missing");
  expect(detailOf("address")).toContain(`${PUBLIC.cp1}, on public`);
});

test("private_address is recorded, and holds once the file no longer names it", async () => {
  for (const named of [PRIVATE, {}]) {
    declare({ named });
    await registerHosts(stack());
    expect(requireRecord(stack()).hosts).toMatchObject({
      cp1: { address: PRIVATE.cp1 },
      cp2: { address: PRIVATE.cp2 },
    });
  }
});

test("kubectl reaches the VIP through the bastion, past the shell's proxy", async () => {
  await once(relay.listen(6443, VPN.operator), "listening");
  const balancer = fs.readFileSync(path.join(__dirname, "../support/balancer.py"), "utf8");
  for (const node of NODES) await hosts.serve(node, 6443, ["python3", "-c", balancer, VPN.operator]);
  declare();
  await api.bind(stack());
  storeServer(`https://${VIP}:6443`, "kubernetes");
  const results = await Promise.all([1, 2, 3].map(() => succeeds(nestor("kubectl", "get", "namespace", "default"))));
  for (const { stdout } of results) expect(stdout).toContain("Active");
});

test("kubectl reaches the VIP through a node's VPN address", async () => {
  await closeConnections(stack());
  declare({ bastion: false });
  expect((await succeeds(nestor("kubectl", "get", "namespace", "default"))).stdout).toContain("Active");
  declare();
});

test("the published context opens the tunnel by itself, and can be exported", async () => {
  jest.spyOn(os, "homedir").mockReturnValue(project.home);
  expect(await publishContext(stack()).finally(() => jest.restoreAllMocks())).toBeUndefined();
  await closeConnections(stack());
  const exported = { ...project.env, ...env, KUBECONFIG: path.join(project.home, ".kube/config") };
  const args = ["--context", "site", "get", "namespace", "default"];
  const { stdout } = await execa(toolPath("kubectl", project.root), args, { cwd: project.home, env: exported });
  expect(stdout).toContain("Active");
});

test("a playbook's kubectl opens the tunnel by itself", async () => {
  await closeConnections(stack());
  expect(await askFromPlaybook()).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("ok=1") });
});

test("bare pulumi mounts, refreshes with no program and no tunnel, and then sees no change", async () => {
  await ensureTools(["pulumi", "language-host", "command-provider", "kubernetes-provider"], {
    root: project.root,
    progress: console.error,
  });
  await succeeds(project.pulumi(["stack", "init", "site"], { env }));
  await closeConnections(stack());
  await succeeds(pulumi("up", "--yes", "--skip-preview"));
  await api.kubectl.run(["delete", "clusterrole", "top"]);
  await closeConnections(stack());
  expect((await succeeds(pulumi("up", "--refresh", "--yes", "--skip-preview"))).stdout).toContain("1 created");
  await closeConnections(stack());
  await succeeds(pulumi("preview", "--expect-no-changes"));
  const { stdout } = await succeeds(pulumi("stack", "export", "--show-secrets"));
  expect(stdout).toContain("nestor-runner");
  expect(stdout).not.toContain(project.root);
});

describe("the shell's proxy does not capture an API that is dialled with no tunnel", () => {
  beforeAll(async () => {
    await closeConnections(stack());
    declare({ bastion: false });
    storeServer(`https://${VPN.cp1}:6443`, "kubernetes");
  });

  afterAll(() => {
    declare();
    storeServer(`https://${VIP}:6443`, "kubernetes");
  });

  test("from kubectl", async () => {
    expect((await succeeds(nestor("kubectl", "get", "namespace", "default"))).stdout).toContain("Active");
    expect(fs.existsSync(tunnelSocket(requireRecord(stack()).id))).toBe(false);
  });

  test("from a playbook", async () => {
    expect(await askFromPlaybook()).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("ok=1") });
  });

  test("from pulumi's provider, which replaces nothing for the new route", async () => {
    const before = await uid();
    await api.kubectl.run(["delete", "configmap", "settings", "-n", "top"]);
    await succeeds(nestor("up", "--yes"));
    expect(await api.kubectl.get({ resource: "configmap", namespace: "top", name: "settings" })).toBeDefined();
    expect(await uid()).toBe(before);
  });
});

test("pulumi state that dialled the API itself moves to the tunnel with nothing replaced, and stays", async () => {
  const before = await uid();
  await succeeds(nestor("up", "--yes"));
  expect(await uid()).toBe(before);
  await closeConnections(stack());
  await succeeds(nestor("preview", "--detailed-exitcode"));
  await succeeds(pulumi("up", "--yes", "--skip-preview", "--expect-no-changes"));
});

test("a gate asks from a node, and access gives a URL that works from here", async () => {
  declare({ layers: ["portal"] });
  const { objects, checks } = exposureOf(stack().topology, "portal-ui");
  const service = objects.find(({ kind }) => kind === "Service") as any;
  service.spec.ports[0].nodePort = UI_PORT;
  const slice = (name: string) => ({
    apiVersion: "discovery.k8s.io/v1",
    kind: "EndpointSlice",
    metadata: { namespace: "portal", name, labels: { "kubernetes.io/service-name": name } },
    addressType: "IPv4",
    endpoints: [{ addresses: ["10.244.0.9"], nodeName: "cp1" }],
  });
  await api.addNode("cp1", { address: PRIVATE.cp1 });
  await api.apply(
    { apiVersion: "v1", kind: "Namespace", metadata: { name: "portal" } },
    {
      apiVersion: "v1",
      kind: "Service",
      metadata: { namespace: "portal", name: "portal" },
      spec: { ports: [{ port: 80 }] },
    },
    service,
    ...["portal", service.metadata.name].map(slice),
  );
  const gate = async () => (await judge(stack(), checks)).map(({ status, detail }) => `${status}: ${detail}`);
  expect(await gate()).toEqual([expect.stringMatching(/^fail: .*Connection refused/)]);
  await servePage(UI_PORT, "readyz", "up");
  expect(await gate()).toEqual([`ok: http://${PRIVATE.cp1}:${UI_PORT}/readyz answers 200`]);

  expect(await portalUrl()).toBe(`http://127.0.0.1:${UI_PORT}`);
  expect(await (await fetch(`http://127.0.0.1:${UI_PORT}/readyz`)).text()).toBe("up\n");
  expect(await checksOf("audit", "state")).toContainEqual({
    id: "cluster/reach",
    status: "ok",
    detail: expect.stringContaining("forwards over SSH"),
  });
  declare({ layers: ["portal"], bastion: false });
  expect(await portalUrl()).toBe(`http://${VPN.cp1}:${UI_PORT}`);
  declare();
});

test("the smoke test runs on prod, and reads its page from a node", async () => {
  const { namespace, name } = TRIAL_WEB;
  const smoke = nestor("test", "smoke", "--yes", "--json");
  // No kubelet runs, so the test does its work once the Service is there.
  let port: number | undefined;
  while (!port && smoke.exitCode === null) {
    await sleep(200);
    port = (await api.kubectl.get<any>({ resource: "service", ...TRIAL_WEB }))?.spec.ports[0].nodePort;
  }
  if (port) {
    await servePage(port, "index.html", "web-1");
    const spec = { nodeName: "cp1", containers: [{ name, image: "busybox" }] };
    await api.apply({ apiVersion: "v1", kind: "Pod", metadata: { namespace, name: "web-1" }, spec });
    // A pod that has ended is deleted with no kubelet.
    const status = { phase: "Succeeded", conditions: [{ type: "Ready", status: "True" }] };
    await api.writeStatus({ resource: "pod", namespace, name: "web-1" }, status);
    await api.markRolledOut({ resource: "deployment", ...TRIAL_WEB });
  }
  expect(JSON.parse((await succeeds(smoke)).stdout).checks).toEqual([
    { id: "smoke", status: "ok", detail: expect.stringContaining(`served it at http://${PRIVATE.cp1}:${port}/`) },
  ]);
  expect(await api.kubectl.get({ resource: "namespace", name: namespace })).toBeUndefined();
});

test("a cluster is examined through the bastion, before any host is bound", async () => {
  await api.apply({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "kube-system", name: "kubeadm-config" },
  });
  const record = fs.readFileSync(recordPath(stack()));
  const { fingerprint } = requireRecord(stack());
  await closeConnections(stack());
  fs.rmSync(recordPath(stack()));
  declare({ named: {} });
  const candidate = await examine(stack(), undefined).finally(() => fs.writeFileSync(recordPath(stack()), record));
  expect(candidate.fingerprint).toBe(fingerprint);
  expect(candidate.hosts.find(({ node }) => node === "cp1")?.address).toBe(PRIVATE.cp1);
  declare();
});

test("it is adopted, with its pulumi state", async () => {
  const before = requireRecord(stack());
  await closeConnections(stack());
  fs.rmSync(recordPath(stack()));
  declare({ named: {} });
  await succeeds(nestor("stack", "adopt", "--yes"));
  expect(requireRecord(stack())).toMatchObject({
    fingerprint: before.fingerprint,
    hosts: { cp1: { address: PRIVATE.cp1 } },
  });
  declare();
});

test("a certificate that lacks the name is another cluster's only if another CA signed it", async () => {
  storeServer(`https://${VIP}:6443`, "cluster-api");
  expect((await exits(1, nestor("kubectl", "get", "nodes"))).stderr).toMatch(
    /does not answer.*cluster-api.* not in the cert/,
  );
  answering = stranger = await startApiServer();
  const { stderr } = await exits(2, nestor("kubectl", "get", "nodes"));
  expect(stderr).toContain(`another cluster answers at https://${VIP}:6443`);
  answering = api;
  storeServer(`https://${VIP}:6443`, "kubernetes");
});

test("a program on the tunnel's port is named, and gets no request", async () => {
  await closeConnections(stack());
  const port = tunnelPort(requireRecord(stack()), { host: VIP, port: 6443 });
  const called = jest.fn();
  const squatter = net.createServer(called).listen(port, "127.0.0.1");
  const { stderr } = await exits(1, nestor("kubectl", "get", "nodes")).finally(() => squatter.close());
  expect(stderr).toContain(`Another program listens on 127.0.0.1:${port}`);
  expect(called).not.toHaveBeenCalled();
});

test("another node carries the tunnel when the first is off, and a dead bastion is named", async () => {
  await closeConnections(stack());
  await hosts.powerOff("cp1");
  await succeeds(nestor("kubectl", "get", "namespace", "default"));
  await closeConnections(stack());
  await hosts.powerOff("gate");
  const { stderr } = await exits(1, nestor("kubectl", "get", "nodes"));
  expect(stderr).toMatch(new RegExp(`no control node can carry the tunnel.*through \\w+@${GATE}`));
  await expect(examine(stack(), undefined)).rejects.toThrow(/can't be adopted.*\n.*cp1 .* does not answer over SSH/);
});
