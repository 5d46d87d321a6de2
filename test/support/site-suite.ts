// A prod stack on bare hosts behind a bastion. Each case starts from what the one before left.
import { CONTAINERD_MINOR } from "../../model/cluster/package-sources/packages";
import { soon } from "./day-two";
import { checkPolicies } from "./policies";
import { succeeds } from "./project";
import { SERVICES, startSite, type TestSite } from "./site";

export const LAYERS = ["storage-simple", "registry", "portal"];

/** Like cloud-init's `manage_etc_hosts`, early in each boot. */
const CLOUD_INIT = `[Unit]
Before=ssh.service
[Service]
Type=oneshot
ExecStart=sh -c 'printf "127.0.0.1 localhost\\\\n127.0.1.1 %H\\\\n" >/etc/hosts.new; mv /etc/hosts.new /etc/hosts'
[Install]
WantedBy=multi-user.target
`;

/** Starts what supplies the hosts, from the bundle, and gives the topology's `site`. */
export type Supplier = (site: TestSite) => Promise<object>;

export const byMirror: Supplier = async (site) => {
  await site.serveBundle(`${SERVICES}:8080`);
  return { mirror: `http://${SERVICES}:8080` };
};

export function siteSuite(count: number, supplier: Supplier, cni = "cilium") {
  let site: TestSite;
  let sources: string;
  const last = () => site.names.at(-1)!;
  const hostSources = () => site.shell(last(), "cd /etc/apt; cat sources.list sources.list.d/*; ls keyrings");
  const audit = async () => {
    const { checks } = JSON.parse((await site.prod.nestor("audit", "--json")).stdout);
    expect(checks.filter(({ status }: { status: string }) => status === "fail")).toEqual([]);
    expect(checks).toContainEqual(expect.objectContaining({ id: expect.stringMatching(/portal\/http/), status: "ok" }));
  };

  jest.setTimeout(1_200_000);

  beforeAll(async () => {
    site = await startSite(count);
    site.declare({ layers: LAYERS, network: { cni } });
    await site.makeBundle();
    site.declare({ layers: LAYERS, network: { cni }, site: await supplier(site) });
    await site.leaveOriginalSources(last());
    sources = await hostSources();
  }, 600_000);

  afterAll(() => site?.stop(), 120_000);

  test("bare pulumi mounts hosts that have only sshd and sudo, with the servers' programs", async () => {
    const { prod } = site;
    expect(await site.shell("srv1", "command -v python3 curl containerd || true")).toBe("");
    await succeeds(prod.pulumi("stack", "init"));
    await succeeds(prod.pulumi("up", "--yes", "--skip-preview"));

    expect(await prod.readyNodes()).toEqual(site.names);
    const facts = "{.status.addresses[0].address} {.status.nodeInfo.containerRuntimeVersion}";
    expect(
      (await prod.kubectl("get", "nodes", "-o", `jsonpath={range .items[*]}${facts}{"\\n"}{end}`)).split("\n"),
    ).toEqual(
      site.names.map((name) =>
        expect.stringMatching(`^${site.privateAddress(name)} containerd://v?${CONTAINERD_MINOR}\\.`),
      ),
    );
    expect(await prod.kubectl("exec", "-n", "kube-system", "etcd-srv1", "--", "etcd", "--version")).toMatch(
      /Version: 3\.6\./,
    );
    expect(await prod.kubectl("get", "daemonsets", "-n", "kube-system", "-o", "name")).toBe(
      cni === "cilium" ? "daemonset.apps/cilium" : "daemonset.apps/kube-proxy\ndaemonset.apps/kube-router",
    );
    expect(await site.shell("srv1", "apt-mark showhold")).toBe("containerd.io\nkubeadm\nkubectl\nkubelet");
  });

  test("the host's own apt is as it was, and works", async () => {
    expect(await hostSources()).toBe(sources);
    await site.shell(last(), "apt-get check; apt-get --print-uris update");
  });

  test("the control plane's metrics and the kubelet listen on no public address", async () => {
    const sockets = await site.shell("srv1", "ss -Hltn | awk '{ print $4 }'");
    const hostsOf = (port: number) =>
      [...sockets.matchAll(new RegExp(`^(.*):${port}$`, "gm"))].map(([, host]) => host).sort();
    const own = site.privateAddress("srv1");
    expect([2379, 2381, 2380, 10250, 10257, 10259].map(hostsOf)).toEqual([
      ...Array(2).fill(["127.0.0.1", own]),
      ...Array(4).fill([own]),
    ]);
  });

  test("smoke passes, the audit has no failure, and a second up changes nothing", async () => {
    await succeeds(site.prod.nestor("test", "smoke"));
    await audit();
    await succeeds(site.prod.pulumi("up", "--yes", "--skip-preview", "--refresh", "--expect-no-changes"));
  });

  test("a flow that a policy denies is denied, and one that it allows passes", () =>
    checkPolicies(site.prod, "srv1", last()));

  test("after a restart of every host, with /etc/hosts written anew, it comes back by itself", async () => {
    for (const name of site.names) {
      await site.write(name, "/etc/systemd/system/cloud-init.service", CLOUD_INIT);
      await site.shell(name, "systemctl enable cloud-init");
    }
    await site.restartHosts();
    for (const name of site.names) {
      // etcd still holds the Ready of before, so each kubelet must be seen to report from this boot.
      const boot = await site.shell(name, "cat /proc/sys/kernel/random/boot_id");
      const reported = () => site.prod.kubectl("get", "node", name, "-o", "jsonpath={.status.nodeInfo.bootID}");
      await soon(async () => expect(await reported()).toBe(boot), 240);
      expect(await site.shell(name, "cat /etc/hosts")).toMatch(/^127.0.1.1 [^]* cluster-api\n.* registry /m);
    }
    await soon(audit, 300);

    await site.shell("srv1", "systemctl restart cloud-init");
    await soon(() => site.shell("srv1", "grep -w cluster-api /etc/hosts"), 20);
  });

  return () => site;
}
