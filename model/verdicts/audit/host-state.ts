import { isAcceptedSystem, SYSTEM_REMEDY } from "../../hosts/preflight";
import type { Verdict } from "../../phase/checks";
import { describeAge } from "../../cluster/etcd-snapshot";
import { ok, skip, type Finding } from "../health/live";
import { DAY_MS, diskQuestion, failWith, runUp, verdictsOf, type AuditedHost } from "./host-facts";
import { classifyLimits } from "./host-limits";
import { classifyServices } from "./services";

const EXPIRY_WARNING_DAYS = 30;
const KUBELET_CERTIFICATE = "kubelet-client-current.pem";
/** One hourly snapshot may be late, but not two. */
const SNAPSHOT_LIMIT_SECONDS = 2 * 3600;
const CEPH_SIGNATURES = ["ceph_bluestore", "LVM2_member"];

export function firstAccess({ topology }: AuditedHost): string {
  return `run \`nestor node first-access -s ${topology.stack}\``;
}

function classifySshd(host: AuditedHost): Finding {
  const { sshd, accountsWithPassword } = host.facts;
  if (!sshd.passwordauthentication) return skip("`sshd -T` printed no settings");
  if (sshd.passwordauthentication === "no") return ok("password login is off");
  // As a provider hands a server over, with a key alone.
  if (accountsWithPassword.length === 0) return ok("password login is on, but no local account has a password");
  return failWith("password login is on", firstAccess(host));
}

/** An installer's password is often shared by all the hosts, and written down somewhere. */
function classifyPassword({ facts: { user, installDay, accountsWithPassword }, now }: AuditedHost): Finding {
  const account = accountsWithPassword.find(({ name }) => name === user);
  if (!account) return ok(`${user} has no password`);
  if (installDay === null) return skip("the day of installation is unknown");
  if (account.changedDay > installDay + 1) return ok(`the password of ${user} was changed after installation`);
  if (now / DAY_MS - installDay < 2) return skip("the host is under two days old, too new to tell");
  return failWith(`${user} still has the password of the installation`, "run `passwd` on the node");
}

function classifyExpiry({ topology, now }: AuditedHost, name: string, expiry: number | null): Finding {
  const renew = /(^|[/-])ca\.crt$/.test(name)
    ? "rotate this CA by hand, as kubeadm's documentation describes"
    : `run \`nestor certs renew -s ${topology.stack}\``;
  if (!expiry) return failWith(`${name} is not a readable certificate`, renew);
  const days = Math.floor((expiry - now) / DAY_MS);
  const date = new Date(expiry).toISOString().slice(0, 10);
  if (expiry <= now) return failWith(`${name} expired on ${date}`, renew);
  const detail = `${name} expires in ${days} days (${date})`;
  return expiry - now <= EXPIRY_WARNING_DAYS * DAY_MS ? failWith(detail, renew) : ok(detail);
}

/** The control plane's, judged by the first to expire. */
export function classifyCertificates(host: AuditedHost): Finding {
  const [first] = Object.entries(host.facts.certificates)
    .filter(([name]) => name !== KUBELET_CERTIFICATE)
    .sort(([, a], [, b]) => (a ?? 0) - (b ?? 0));
  return first
    ? classifyExpiry(host, ...first)
    : failWith("/etc/kubernetes holds no certificate", runUp(host.topology));
}

/** A kubelet rotates its own, unless it is off or cut from the API until too late. */
export function classifyKubeletCertificate(host: AuditedHost): Finding | false {
  const expiry = host.facts.certificates[KUBELET_CERTIFICATE];
  return expiry !== undefined && classifyExpiry(host, KUBELET_CERTIFICATE, expiry);
}

function classifySnapshots({ topology, facts: { snapshots } }: AuditedHost): Finding | false {
  if (!snapshots) return false;
  const { scheduled, ageSeconds } = snapshots;
  const newest =
    ageSeconds === null
      ? "there is no snapshot of etcd"
      : `the newest snapshot of etcd is ${describeAge(ageSeconds * 1000)} old`;
  const schedule = `run \`nestor ansible -s ${topology.stack} etcd-snapshots\``;
  if (!scheduled) return failWith(`no timer takes snapshots, and ${newest}`, schedule);
  if (ageSeconds !== null && ageSeconds < SNAPSHOT_LIMIT_SECONDS) return ok(newest);
  return failWith(
    newest,
    "on the node, run `systemctl start etcd-snapshot`; `journalctl -u etcd-snapshot` tells why it fails",
  );
}

/** Ceph's own marks are right while it is mounted, and block the next mount once it is gone. */
function classifyDisks({ topology, node, facts }: AuditedHost, cephIsMounted: boolean | undefined): Finding | false {
  const { disks: declared, diskGlob } = diskQuestion(topology, node);
  if (declared.length === 0 && !diskGlob) return false;
  // A pattern may also match the system's disk, which Ceph leaves alone.
  const disks = facts.disks.filter(({ path, mounted }) => declared.includes(path) || !mounted);
  const faults = disks.flatMap(({ path, exists, mounted, signatures }) => {
    const foreign = signatures.filter((signature) => !CEPH_SIGNATURES.includes(signature));
    if (!exists) return `${path} does not exist`;
    return mounted ? `${path} is mounted` : foreign.length > 0 ? `${path} holds ${foreign.join(", ")}` : [];
  });
  if (diskGlob && disks.length === declared.length) faults.push(`no free disk matches ${diskGlob}`);
  if (faults.length > 0) return failWith(faults.join("; "), "fix the node's disks in the topology, or wipe them");
  const marked = [
    ...disks.filter(({ signatures }) => signatures.length > 0).map(({ path }) => path),
    ...(facts.hasRookState ? ["/var/lib/rook"] : []),
  ];
  if (marked.length === 0 || cephIsMounted) return ok(`${disks.length} disk(s), free or in use by Ceph`);
  if (cephIsMounted === undefined) return skip(`Ceph data on ${marked.join(", ")}, and no cluster to ask whose`);
  return failWith(`an earlier Ceph left data on ${marked.join(", ")}`, "wipe it, once you are sure that it is unused");
}

/** `cephIsMounted` is undefined when the cluster could not be read. */
export function classifyHostState(host: AuditedHost, cephIsMounted?: boolean): Verdict[] {
  const { topology, node, facts } = host;
  const expect = (holds: unknown, good: string, bad: string): Finding =>
    holds ? ok(good) : failWith(bad, runUp(topology));
  const isServer = topology.driver === "existing";
  const isControl = node.roles.includes("control");
  return verdictsOf(`host/${node.name}`, {
    sudo: ok(`${facts.user} has sudo with no password`),
    system: isAcceptedSystem(facts.system)
      ? ok(facts.system.replace(/^./, (first) => first.toUpperCase()))
      : failWith(`it runs ${facts.system}`, `install ${SYSTEM_REMEDY}`),
    "audit-log": expect(facts.lastChange, `last change: ${facts.lastChange}`, "no change was ever logged"),
    sshd: isServer && classifySshd(host),
    password: isServer && classifyPassword(host),
    ...classifyServices(host, () => false),
    containerd: expect(facts.systemdCgroup, "it uses systemd cgroups", "SystemdCgroup is not on"),
    kubeadm: expect(
      facts.kubeadm === `v${topology.kubernetesVersion}`,
      facts.kubeadm,
      `kubeadm is ${facts.kubeadm || "missing"}, and the topology asks for v${topology.kubernetesVersion}`,
    ),
    "api-name": expect(facts.apiAddress, `cluster-api is ${facts.apiAddress}`, "/etc/hosts has no cluster-api"),
    "admin-conf": isControl && expect("admin.conf" in facts.certificates, "present", "admin.conf is missing"),
    certificates: isControl && classifyCertificates(host),
    "kubelet-certificate": classifyKubeletCertificate(host),
    "etcd-snapshots": isControl && classifySnapshots(host),
    disks: classifyDisks(host, cephIsMounted),
    ...classifyLimits(host),
  });
}
