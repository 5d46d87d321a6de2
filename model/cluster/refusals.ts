import semver from "semver";
import { isDisposable } from "../topology/destruction";
import { NestorError, Refusal } from "../common/errors";
import type { IdentityRecord } from "../hosts/identity";
import type { Topology } from "../topology/types";
import { minorNumber, OLDEST_MOUNTED_MINOR } from "../topology/versions";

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

function refuseVersionJump(wanted: string, name: string, version: string): void {
  const running = semver.coerce(version);
  if (!running) return;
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

/** Refuses the edits of a topology that no `up` may act on. `live` is undefined when the API can't be read. */
export function refuseUnsafeChange(
  topology: Topology,
  record: IdentityRecord | undefined,
  live: LiveVersions | undefined,
): void {
  if (!record) return;
  // With no cluster yet, a name that was mistyped and then mended has nothing to retire from.
  if (record.fingerprint) refuseVanishedNodes(topology, record);
  // The members of an adopted cluster are never upgraded, so their version is not ours to judge.
  if (record.adopted || !live) return;
  const declared = new Set(topology.nodes.map(({ name }) => name));
  for (const { name, kubeletVersion } of live.nodes) {
    if (declared.has(name)) refuseVersionJump(topology.kubernetesVersion, name, kubeletVersion);
  }
  refuseVersionJump(topology.kubernetesVersion, "the control plane", live.controlPlane);
}
