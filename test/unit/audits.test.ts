import {
  classifyClaims,
  classifyExposure,
  classifyPodRange,
  classifyTokens,
} from "../../model/verdicts/audit/cluster-state";
import { parsePinnedImage } from "../../model/verdicts/audit/digests";
import { DAY_MS, type AuditFacts } from "../../model/verdicts/audit/host-facts";
import { classifyHostState } from "../../model/verdicts/audit/host-state";
import { UsageError } from "../../model/common/errors";
import type { Topology } from "../../model/topology/types";
import { topologyOf } from "../support/topology";

const TODAY = 20_000;
const now = TODAY * DAY_MS;
const prod = topologyOf({ machines: { driver: "existing" } });
const hardened: Topology = { ...prod, hardening: { ...prod.hardening, enabled: true, tags: ["ufw", "detection"] } };
const ceph: Topology = { ...prod, storage: { backend: "ceph", osdExpected: 1, dataDeviceGlob: "/dev/sd[a-z]" } };
const running = { installed: true, enabled: true, active: true };
const absent = { installed: false, enabled: false, active: false };
const services = { "unattended-upgrades": absent, postfix: absent, auditd: absent, smartmontools: absent };
const healthy = {
  system: "debian 13",
  lastChange: "2024-10-01 bootstrap",
  user: "debian",
  installDay: TODAY - 100,
  accountsWithPassword: [],
  sshd: { passwordauthentication: "no" },
  services: { ...services, fail2ban: running, ufw: running },
  bans: { sshd: 0 },
  firewall: "Status: active\n\n22/tcp   LIMIT   Anywhere\nAnywhere   ALLOW   192.0.2.0/24",
  systemdCgroup: true,
  kubeadm: `v${prod.kubernetesVersion}`,
  apiAddress: "192.0.2.1",
  certificates: { "admin.conf": now + 31 * DAY_MS },
  snapshots: { scheduled: true, ageSeconds: 7199 },
  disks: [],
} as unknown as AuditFacts;

function faults(change: Partial<AuditFacts>, topology = hardened, cephIsMounted?: boolean) {
  const host = { topology, node: topology.nodes[0]!, facts: { ...healthy, ...change }, peers: ["192.0.2.2"], now };
  const found = classifyHostState(host, cephIsMounted).filter(({ status }) => status !== "ok");
  for (const { status, detail } of found) expect(detail.includes("Remedy: ")).toBe(status === "fail");
  return found.map(({ id, status }) => `${status} ${id.split("/")[2]}`);
}

const account = (changedDay: number) => ({ accountsWithPassword: [{ name: "debian", changedDay, maxDays: 90 }] });

test.each<[string, Partial<AuditFacts>, string[]]>([
  ["nothing wrong", {}, []],
  ["another system", { system: "debian 11" }, ["fail system"]],
  ["an empty audit log", { lastChange: "" }, ["fail audit-log"]],
  [
    "password login",
    { sshd: { passwordauthentication: "yes" }, accountsWithPassword: [{ name: "guest", changedDay: 1, maxDays: 90 }] },
    ["fail sshd"],
  ],
  ["password login with no password", { sshd: { passwordauthentication: "yes" }, accountsWithPassword: [] }, []],
  ["unreadable sshd settings", { sshd: {} }, ["skip sshd"]],
  ["the installer's password", account(TODAY - 100), ["fail password"]],
  ["a changed password", account(TODAY - 50), []],
  ["yesterday's installation", { ...account(TODAY - 1), installDay: TODAY - 1 }, ["skip password"]],
  ["a declared service that is absent", { services: { ...healthy.services, fail2ban: absent } }, ["fail fail2ban"]],
  ["a firewall that shuts a node out", { firewall: "Status: active\nAnywhere ALLOW 198.51.100.0/24" }, ["fail ufw"]],
  ["cgroupfs", { systemdCgroup: false }, ["fail containerd"]],
  ["30 days of a certificate left", { certificates: { "admin.conf": now + 30 * DAY_MS } }, ["fail certificates"]],
  ["a damaged certificate", { certificates: { ...healthy.certificates, "pki/a.crt": null } }, ["fail certificates"]],
  [
    "an expired kubelet",
    { certificates: { ...healthy.certificates, "kubelet-client-current.pem": now } },
    ["fail kubelet-certificate"],
  ],
  ["a snapshot two hours old", { snapshots: { scheduled: true, ageSeconds: 7200 } }, ["fail etcd-snapshots"]],
  ["no snapshot", { snapshots: { scheduled: true, ageSeconds: null } }, ["fail etcd-snapshots"]],
  ["no timer for snapshots", { snapshots: { scheduled: false, ageSeconds: 60 } }, ["fail etcd-snapshots"]],
  ["its etcd elsewhere", { snapshots: null }, []],
])("a host with %s", (_, change, expected) => {
  expect(faults(change)).toEqual(expected);
});

test("Ceph's signature is right only while Ceph is mounted, and a pattern passes over the system's disk", () => {
  const system = { path: "/dev/sda", exists: true, mounted: true, signatures: ["gpt"] };
  const disks = [system, { path: "/dev/sdb", exists: true, mounted: false, signatures: ["ceph_bluestore"] }];
  expect([true, false, undefined].map((mounted) => faults({ disks }, ceph, mounted))).toEqual([
    [],
    ["fail disks"],
    ["skip disks"],
  ]);
  expect(faults({ disks: [system] }, ceph, true)).toEqual(["fail disks"]);
});

const live = (kind: string, namespace: string, body: object, labels = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { name: "a", namespace, labels },
  ...body,
});

test("an exposure needs the label, unless it is a system pod on the host's network", () => {
  const containers = [{ ports: [{ hostPort: 8080 }] }];
  const services = [
    live("Service", "inner", { spec: { type: "ClusterIP" } }),
    live("Service", "meant", { spec: { type: "NodePort" } }, { "nestor/exposed": "a" }),
    live("Service", "stray", { spec: { type: "LoadBalancer" } }),
  ];
  const pods = [
    live("Pod", "kube-system", { spec: { hostNetwork: true, containers } }),
    live("Pod", "done", { spec: { containers }, status: { phase: "Succeeded" } }),
    live("Pod", "kube-system", { spec: { containers } }),
    live("Pod", "stray", { spec: { hostNetwork: true, containers } }),
  ];
  expect(classifyExposure(services, pods).detail.split(". Remedy")[0]?.split("; ")).toEqual([
    "service stray/a is a LoadBalancer",
    "pod kube-system/a has hostPort 8080",
    "pod stray/a has hostPort 8080",
  ]);
  expect(classifyExposure(services.slice(0, 2), pods.slice(0, 2)).status).toBe("ok");
});

test("claims must be bound, and off the retained erasure-coded class", () => {
  const statusOf = (phase: string, storageClassName: string) =>
    classifyClaims([live("PersistentVolumeClaim", "a", { spec: { storageClassName }, status: { phase } })], []).status;
  expect([statusOf("Bound", "a"), statusOf("Lost", "a"), statusOf("Bound", "rook-ceph-block-ec")]).toEqual([
    "ok",
    "fail",
    "fail",
  ]);
});

test("the pod range is read from Cilium or from kubeadm", () => {
  const statusOf = (data: object) => classifyPodRange(prod, live("ConfigMap", "kube-system", { data })).status;
  expect(statusOf({ ClusterConfiguration: "networking:\n  podSubnet: 10.244.0.0/16\n" })).toBe("ok");
  expect(statusOf({ ClusterConfiguration: "networking:\n  podSubnet: fd00::/56,10.244.0.0/16\n" })).toBe("ok");
  expect(statusOf({ "cluster-pool-ipv4-cidr": "10.0.0.0/8" })).toBe("fail");
  expect(statusOf({})).toBe("skip");
});

test("a token that never expires fails", () => {
  const statusOf = (type: string) => classifyTokens([live("Secret", "a", { type })]).status;
  expect(["Opaque", "kubernetes.io/service-account-token"].map(statusOf)).toEqual(["ok", "fail"]);
});

test.each(["example.org/app:1", `library/app@sha256:${"0".repeat(64)}`, "example.org/app@sha256:12"])(
  "%s is not a pinned image",
  (reference) => expect(() => parsePinnedImage(reference)).toThrow(UsageError),
);
