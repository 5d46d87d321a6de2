// What must hold before the program declares its first resource. Being here, it holds under bare `pulumi` too.
import { refuseUnfitSettings } from "../../adapters/cluster/settings";
import { clusterOf } from "../../adapters/kube/credentials";
import { exportedPassphrase } from "../../adapters/engine/passphrase";
import { readRecord, recordPath } from "../../adapters/stack/identity-record";
import { isProdExample, type Stack } from "../../adapters/stack";
import { refuseUnlessDisposable } from "../../model/topology/destruction";
import type { RecordedPhase } from "../../model/engine/state";
import { NestorError, Refusal } from "../../model/common/errors";
import { refuseUnsafeChange, type LiveVersions } from "../../model/cluster/refusals";
import type { ResolvedPhase } from "./resolve";
import type { LiveNode } from "../../model/phase/live-objects";

export function refuseProdExample(stack: Stack): void {
  if (!isProdExample(stack)) return;
  const { name } = stack;
  throw new Refusal(
    `${name} is an example of kind prod, and its addresses are not yours. Copy it first: ` +
      `\`cp topologies/${name}.example.yaml topologies/${name}.yaml\`, then edit the copy.`,
  );
}

export function refuseStateWithoutRecord(stack: Stack, recorded: readonly RecordedPhase[]): void {
  const stateId = recorded[0]?.stackId;
  const recordId = readRecord(stack)?.id;
  if (stateId === undefined || stateId === recordId) return;
  throw new Refusal(
    `the state of ${stack.name} has no identity record to go with it: expected the id ${stateId} in ` +
      `${recordPath(stack)}, found ${recordId ?? "no file"}. Restore it, or run \`nestor stack adopt -s ${stack.name}\`.`,
  );
}

export function refuseLostPhases(
  stack: Stack,
  recorded: readonly RecordedPhase[],
  phases: readonly ResolvedPhase[],
): void {
  const lost = recorded.filter(({ name }) => !phases.some((phase) => phase.name === name));
  const [first] = lost;
  if (!first) return;
  const names = lost.map(({ name }) => name).join(", ");
  refuseUnlessDisposable(stack.topology, `taking ${names} out of the topology`);
  if (lost.some(({ isProtected }) => isProtected)) {
    throw new Refusal(
      `${names} was mounted before the bench became disposable, and is still protected. ` +
        "Put it back in the topology, run `nestor up` once, then take it out.",
    );
  }
}

/** Why `up` can't mount this phase at all. A preview shows these as warnings. */
export function obstaclesTo({ missingSources }: ResolvedPhase): string[] {
  return missingSources.length
    ? [
        `could not expand ${missingSources.join(", ")}: not in the cache, and not downloadable. Go online, or see \`nestor artifact bundle\`.`,
      ]
    : [];
}

export function refuseUnmountable(stack: Stack, phases: readonly ResolvedPhase[]): void {
  refuseProdExample(stack);
  if (stack.topology.kind === "prod" && exportedPassphrase() === "") {
    throw new Refusal(
      `the state of the prod stack ${stack.name} will hold admin credentials, and its passphrase is empty. ` +
        `Export one: with \`nestor up\`, an empty stack takes it. \`nestor stack passphrase\` changes it on any other.`,
    );
  }
  const obstacles = phases.flatMap((phase) => obstaclesTo(phase).map((obstacle) => `\n  ${phase.name}: ${obstacle}`));
  if (obstacles.length) throw new NestorError(`Nothing was changed, because:${obstacles.join("")}`);
}

async function liveVersionsOf(stack: Stack): Promise<LiveVersions> {
  const kubectl = await clusterOf(stack);
  const [nodes, version] = await Promise.all([kubectl.list<LiveNode>("nodes"), kubectl.raw("/version")]);
  return {
    nodes: nodes.map(({ metadata, status }) => ({
      name: metadata.name,
      kubeletVersion: status?.nodeInfo?.kubeletVersion ?? "",
    })),
    controlPlane: (JSON.parse(version) as { gitVersion: string }).gitVersion,
  };
}

export async function refuseUnsafeMembership(stack: Stack, clusterAnswers: boolean): Promise<void> {
  await refuseUnfitSettings(stack, clusterAnswers);
  const record = readRecord(stack);
  if (!record) return;
  refuseUnsafeChange(stack.topology, record, clusterAnswers ? await liveVersionsOf(stack) : undefined);
}
