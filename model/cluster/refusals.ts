// Changes that nestor could make, and makes only when the file asks for them outright.
import semver from "semver";
import { isDisposable } from "../topology/destruction";
import { NestorError, Refusal } from "../common/errors";
import type { IdentityRecord } from "../hosts/identity";
import type { Topology } from "../topology/types";
import { refuseUnsupported } from "../topology/support";
import { sequenceOf } from "../phase/sequence";
import { asksToLeave, keepingVersion, minorNumber, OLDEST_MOUNTED_MINOR } from "../topology/versions";
import { carriedVip } from "./hosts";
import { demoted, promoted } from "./moves";
import type { ClusterView } from "./state";

export interface LiveVersions {
  readonly nodes: readonly { readonly name: string; readonly kubeletVersion: string }[];
  /** It is ahead of every kubelet when an upgrade was cut short. */
  readonly controlPlane: string;
}

function refuseVanishedNodes(topology: Topology, record: IdentityRecord): void {
  if (isDisposable(topology)) return;
  const listed = new Set([...topology.nodes, ...topology.retiredNodes].map(({ name }) => name));
  const vanished = Object.keys(record.hosts).filter((name) => !listed.has(name));
  if (vanished.length === 0) return;
  const benchRemedy = topology.kind === "bench" ? " On a bench that says `disposable: true`, unlisting is enough." : "";
  throw new Refusal(
    `the stack ${topology.stack} has ${vanished.join(", ")}, which its topology no longer lists. To take a node out, ` +
      `list it again with \`retire: true\` and run \`nestor up\`; then delete its entry.${benchRemedy}`,
  );
}

function refuseVersionJump(wanted: string, name: string, running: semver.SemVer): void {
  const finding = `kubernetes.version is ${wanted}, and ${name} runs ${running.version}.`;
  if (semver.lt(wanted, running)) {
    throw new Refusal(`${finding} Kubernetes has no downgrade: set it to ${running.version} or later.`);
  }
  if (semver.major(wanted) !== running.major || semver.minor(wanted) > running.minor + 1) {
    const next = `${running.major}.${running.minor + 1}`;
    throw new Refusal(`${finding} An upgrade can't skip a minor version: go to ${next} first.`);
  }
}

export function refuseTooOldToCreate({ kubernetesVersion }: Topology, record: IdentityRecord | undefined): void {
  if (record?.fingerprint || minorNumber(kubernetesVersion) >= OLDEST_MOUNTED_MINOR) return;
  throw new NestorError(
    `A new cluster needs Kubernetes 1.${OLDEST_MOUNTED_MINOR} or later, and kubernetes.version is ${kubernetesVersion}. ` +
      "Raise it or, if the cluster already runs, bind the stack to it with `nestor stack adopt`.",
  );
}

/** `live` is the control plane's version, where it can be read. */
export function refuseUnfitVersion(topology: Topology, record: IdentityRecord | undefined, live?: string): void {
  refuseTooOldToCreate(topology, record);
  const running = record?.fingerprint && (live ?? record.kubernetesVersion ?? topology.kubernetesVersion);
  refuseUnsupported(keepingVersion(topology, running), sequenceOf(topology), running);
}

/** Refuses the edits of a topology that no `up` may act on. `live` is undefined when the API can't be read. */
export function refuseUnsafeChange(
  topology: Topology,
  record: IdentityRecord | undefined,
  live: LiveVersions | undefined,
): void {
  if (!record) return;
  // With no cluster yet, a name that was mistyped and then fixed has nothing to retire from.
  if (record.fingerprint) refuseVanishedNodes(topology, record);
  if (!live) return;
  const declared = live.nodes.filter(({ name }) => topology.nodes.some((node) => node.name === name));
  const { kubernetesVersion } = keepingVersion(topology, semver.coerce(live.controlPlane)?.version);
  for (const { name, kubeletVersion } of [
    ...declared,
    { name: "the control plane", kubeletVersion: live.controlPlane },
  ]) {
    const running = semver.coerce(kubeletVersion);
    if (running && asksToLeave(topology, running.version)) refuseVersionJump(kubernetesVersion, name, running);
  }
}

/** Cilium supports an upgrade, and a way back, between consecutive minors only. */
export function refuseCiliumJump({ ciliumVersion: running, topology: { ciliumVersion: wanted } }: ClusterView): void {
  const step = running ? minorNumber(wanted) - minorNumber(running) : 0;
  if (Math.abs(step) <= 1) return;
  throw new Refusal(
    `network.cilium.version is ${wanted}, and the cluster runs ${running}. Cilium can't skip a minor version: ` +
      `go to a release of 1.${minorNumber(wanted) - step + Math.sign(step)} first.`,
  );
}

/** One mistyped role would reset a server. */
export function refuseRoleChange(view: ClusterView): void {
  const [node] = [...promoted(view), ...demoted(view)];
  if (!node || isDisposable(view.topology)) return;
  throw new Refusal(
    `${node} has another role in the cluster than in the topology, and changing it resets the node. If that is ` +
      "meant, give it its former roles and `retire: true`, and run `nestor up`; then list it with the new ones.",
  );
}

/** keepalived drops the one address as it takes the other, while every node still dials the first. */
export function refuseMovedVip({ nodes, settings }: ClusterView): void {
  const states = [...nodes.values()];
  const vip = states.map(carriedVip).find((held) => held && states.some(({ apiAddress }) => apiAddress === held));
  if (!vip || !settings.keepalived || settings.keepalived.vip === vip) return;
  throw new Refusal(
    `network.control_plane_lb.vip can't go from ${vip} to ${settings.keepalived.vip}: the API would be away until ` +
      "every node had followed. Set it back. To move it, go by way of a balancer of your own, with `mode: external`.",
  );
}
