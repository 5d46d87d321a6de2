// `node reset` of a retired server, on hosts that have Kubernetes' packages. The API server runs beside them.
import { stringify } from "yaml";
import { registerHosts } from "../../adapters/hosts/register";
import { closeConnections } from "../../adapters/hosts/ssh";
import { forgetHost, requireRecord } from "../../adapters/stack/identity-record";
import { startApiServer, type ApiServer } from "../support/api-server";
import { startHosts, type Hosts } from "../support/hosts";
import { createProject, exits, succeeds } from "../support/project";

jest.setTimeout(240_000);

const project = createProject();
const stack = () => project.stack("site");
const reset = () => project.nestor(["node", "reset", "node1", "-s", "site", "--yes"]);
const sh = (script: string) => hosts.exec("node1", ["sh", "-c", script]);
const traces = () => sh("ls /usr/bin/kubelet /etc/nestor/* 2>/dev/null; true");
let hosts: Hosts;
let server: ApiServer;

function declare(node1: object) {
  const nodes = [
    { name: "cp1", roles: ["control"], address: hosts.addresses.cp1 },
    { name: "node1", roles: ["worker"], address: hosts.addresses.node1, ...node1 },
  ];
  project.write("topologies/site.yaml", stringify({ ssh: { user: hosts.user, key: hosts.key }, nodes }));
}

beforeAll(async () => {
  [hosts, server] = await Promise.all([startHosts(["cp1", "node1"]), startApiServer()]);
  declare({});
  await registerHosts(stack());
  await server.bind(stack());
  await server.addNode("node1");
  const metadata = { name: "kubeadm-config", namespace: "kube-system" };
  await server.apply({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata,
    data: { ClusterConfiguration: "kubernetesVersion: v1.34.3" },
  });
});

afterAll(async () => {
  await closeConnections(stack());
  await Promise.all([hosts?.stop(), server?.stop()]);
  project.remove();
});

test("a member is refused, marked as retired or not", async () => {
  expect((await exits(2, reset())).stderr).toContain("Mark node1 `retire: true`");
  declare({ retire: true });
  expect((await exits(2, reset())).stderr).toContain("still in the cluster");
});

test("so is an entry that leads to a member, or to another stack's server", async () => {
  // What `up` does of a node that is down.
  await forgetHost(stack(), "node1");
  declare({ retire: true, address: hosts.addresses.cp1, ssh: { bastion: `${hosts.user}@${hosts.addresses.node1}` } });
  expect((await exits(2, reset())).stderr).toContain("leads to cp1, which is a member");
  declare({ retire: true });
  await sh("sed -i.ours 's/^site/other/' $(grep -l ^site /etc/nestor/*)");
  expect((await exits(2, reset())).stderr).toContain("is not this stack's");
  await sh('for kept in /etc/nestor/*.ours; do mv "$kept" "${kept%.ours}"; done');
  expect(await traces()).toContain("kubelet");
});

test("the stack's own is taken out of the API, stripped and freed", async () => {
  const forwarding = "net.ipv4.ip_forward net.ipv6.conf.all.forwarding";
  await sh(`printf '%s = 1\\n' ${forwarding} | tee /etc/sysctl.d/99-kubernetes.conf | sysctl -p -`);
  expect(await sh(`sysctl -n ${forwarding}`)).toBe("1\n1");
  await succeeds(reset());
  expect(await traces()).toBe("");
  expect(await sh(`sysctl -n ${forwarding}`)).toBe("0\n0");
  expect(await server.kubectl.get({ resource: "node", name: "node1" })).toBeUndefined();
  expect(Object.keys(requireRecord(stack()).hosts)).toEqual(["cp1"]);
  expect((await succeeds(reset())).stdout).toContain("nothing of a cluster left");
});
