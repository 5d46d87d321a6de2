import type { Verdict } from "../checks";
import { ok, skip, type Finding } from "../health/live";
import { DAY_MS, diskQuestion, failWith, runUp, verdictsOf, type AuditedHost } from "./host-facts";
import { classifyServices } from "./services";

const EXPIRY_WARNING_DAYS = 30;
const CEPH_SIGNATURES = ["ceph_bluestore", "LVM2_member"];

export function firstAccess({ topology }: AuditedHost): string {
  return `run \`nestor node first-access -s ${topology.stack}\``;
}

function classifySshd(host: AuditedHost): Finding {
  const { sshd, hasSshdDropIn } = host.facts;
  if (!sshd.passwordauthentication) return skip("`sshd -T` printed no settings");
  if (sshd.passwordauthentication !== "no") return failWith("password login is on", firstAccess(host));
  if (!hasSshdDropIn) return failWith("sshd_config.d/00-hardening.conf is missing", firstAccess(host));
  return ok("password login is off");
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

export function classifyCertificates({ facts, topology, now }: AuditedHost): Finding {
  const expiries = Object.entries(facts.certificates).sort(([, a], [, b]) => (a ?? 0) - (b ?? 0));
  const [name, expiry] = expiries[0] ?? [];
  if (name === undefined) return failWith("/etc/kubernetes holds no certificate", runUp(topology));
  const renew = /(^|[/-])ca\.crt$/.test(name)
    ? "rotate this CA by hand, as kubeadm's documentation describes"
    : `run \`nestor certs renew -s ${topology.stack}\``;
  if (!expiry) return failWith(`${name} is not a readable certificate`, renew);
  const days = Math.floor((expiry - now) / DAY_MS);
  const date = new Date(expiry).toISOString().slice(0, 10);
  if (expiry <= now) return failWith(`${name} expired on ${date}`, renew);
  const detail = `${name} is the first to expire, in ${days} days (${date})`;
  return expiry - now <= EXPIRY_WARNING_DAYS * DAY_MS ? failWith(detail, renew) : ok(detail);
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
  if (faults.length > 0) return failWith(faults.join("; "), "mend the node's disks in the topology, or wipe them");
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
    system: facts.system === "debian 13" ? ok("Debian 13") : failWith(`it runs ${facts.system}`, "install Debian 13"),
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
    disks: classifyDisks(host, cephIsMounted),
  });
}
