// What a run of nestor tells the watch: to look away meanwhile, and afterwards what there is to check.
import { namesOf } from "../../../model/cluster/hosts";
import { digestOf } from "../../../model/common/digest";
import { messageOf, NestorError, Unreachable } from "../../../model/common/errors";
import { writeFileCommand } from "../../../model/common/shell";
import { phaseOfUrn, recordedGate, recordedPhases, type StateResource } from "../../../model/engine/state";
import type { Check } from "../../../model/phase/checks";
import { PHASE_LABEL } from "../../../model/phase/kube-object";
import { groupOf } from "../../../model/phase/perimeter";
import { phaseNamed } from "../../../model/phase/registry";
import { sequenceOf } from "../../../model/phase/sequence";
import { WATCH_PHASE } from "../../../model/topology/alerts";
import { controlNodes } from "../../../model/topology/nodes";
import {
  BRIEF,
  BRIEF_DIGEST,
  COMMANDS,
  GATES_ROLE,
  nameOf,
  OF_CONTROL_NODES,
} from "../../../model/verdicts/watch/layout";
import { pauseFile, type Brief, type RootCommand } from "../../../model/verdicts/watch/layout";
import { isWatched } from "../../../model/verdicts/watch/news";
import { boundAmong, writePrivate } from "../../backup/node-copies";
import { forgetExports, readState } from "../../engine/state";
import { changeNode } from "../../hosts/change";
import { attemptOnNode } from "../../hosts/ssh";
import { clusterOf } from "../../kube/credentials";
import type { Kubectl } from "../../kube/kubectl";
import type { Stack } from "../../stack";
import { readRecord, requireRecord } from "../../stack/identity-record";
import type { Outcome } from "../../system/process";
import { findProblems } from "../audit/findings";
import { GATE_LOOK_SECONDS } from "../checks";
import { Observer } from "../checks/observer";

const RENEW_MS = 60_000;
/** A run that hangs must not keep the watch silent. */
const LONGEST_PAUSE_MS = 3_600_000;
const AS_ROOT = { sudo: true, timeoutSeconds: 10 };

/** Notes what a look runs as root on each node. That, and nothing else, is what the watch's key may ask for. */
class Recorder extends Observer {
  readonly commands: (RootCommand & { readonly node: string })[] = [];

  override cluster(): Promise<Kubectl> {
    return Promise.reject(new Unreachable("the API is not asked"));
  }

  override onNode(
    node: string,
    argv: readonly string[],
    options: { sudo?: boolean; input?: string },
  ): Promise<Outcome> {
    if (options.sudo) this.commands.push({ node, argv, input: options.input });
    return super.onNode(node, argv, options);
  }
}

function briefOf(stack: Stack, resources: readonly StateResource[]): Brief {
  const mounted = recordedPhases(resources).filter(({ ready, isRetired }) => ready && !isRetired);
  const gates = mounted.map(({ name }): [string, Check[]] => {
    const audited = phaseNamed(name)?.audited?.(stack.topology) ?? [];
    return [name, [...audited, ...(recordedGate(resources, name)?.checks ?? [])].filter(isWatched)];
  });
  const { format, id, adopted, holds, hosts } = requireRecord(stack);
  // One that the file has just added is not missing.
  const nodes = stack.topology.nodes.filter(({ name }) => hosts[name]);
  return {
    // Values may be secret, and no check reads them.
    topology: { ...stack.topology, nodes, addons: [], chartValues: {}, alerts: undefined },
    record: { format, stack: stack.name, id, adopted, holds, hosts },
    gates: Object.fromEntries(gates.sort()),
  };
}

/** Lets the watch get each object that a gate names. */
async function grantGates(stack: Stack, checks: readonly Check[]): Promise<void> {
  const client = await clusterOf(stack);
  const objects = checks.flatMap((check) => ("object" in check ? check.object : []));
  const kinds = [...new Set(objects.map(({ resource }) => resource))].sort();
  const plurals = await Promise.all(kinds.map((resource) => client.pluralOf(resource)));
  const named = kinds.flatMap((kind, at) => {
    const names = new Set(objects.flatMap(({ resource, name }) => (resource === kind ? name : [])));
    const rule = { apiGroups: [groupOf(kind)], resources: [plurals[at]], resourceNames: [...names].sort() };
    return plurals[at] ? { ...rule, verbs: ["get"] } : [];
  });
  const listed = checks.flatMap((check) => {
    const [, group, resource] = (check.kind === "api-list" && /^\/apis\/([^/]+)\/.*\/([^/]+)$/.exec(check.path)) || [];
    return resource ? { apiGroups: [group], resources: [resource], verbs: ["list"] } : [];
  });
  const metadata = { name: GATES_ROLE, labels: { [PHASE_LABEL]: WATCH_PHASE } };
  const role = {
    apiVersion: "rbac.authorization.k8s.io/v1",
    kind: "ClusterRole",
    metadata,
    rules: [...named, ...listed],
  };
  await client.apply(role);
}

/** Gives each node that lacks them the gates and the holds as they are now. Returns what went wrong. */
async function briefWatch(stack: Stack, beforeDeletes: boolean): Promise<string[]> {
  forgetExports();
  const declared = sequenceOf(stack.topology);
  const resources = (readState(stack).resources ?? []).filter(
    ({ urn }) => !beforeDeletes || declared.includes(phaseOfUrn(urn) ?? ""),
  );
  if (!recordedPhases(resources).some(({ name, ready }) => name === WATCH_PHASE && ready)) return [];
  const brief = briefOf(stack, resources);
  const [digest, controls] = [digestOf(brief), namesOf(controlNodes(stack.topology))];
  let recording: Promise<Recorder> | undefined;
  const record = async (): Promise<Recorder> => {
    const recorder = new Recorder(stack, GATE_LOOK_SECONDS);
    await findProblems(recorder, new Map(Object.entries(brief.gates)));
    return recorder;
  };
  const give = async (node: string): Promise<void> => {
    if ((await attemptOnNode(stack, node, ["cat", BRIEF_DIGEST], AS_ROOT)).stdout === digest) return;
    const own = controls.includes(node) ? Object.values(OF_CONTROL_NODES).map((argv) => ({ argv })) : [];
    const commands = [...own, ...(await (recording ??= record())).commands.filter((it) => it.node === node)];
    await writePrivate(
      stack,
      node,
      COMMANDS,
      JSON.stringify(Object.fromEntries(commands.map((it) => [nameOf(it.argv), it]))),
    );
    const change = { name: "brief-watch", command: writeFileCommand(BRIEF), sharesLock: true };
    if (controls.includes(node)) await changeNode(stack, node, change, { input: JSON.stringify(brief) });
    await writePrivate(stack, node, BRIEF_DIGEST, digest);
  };
  const outcomes = await Promise.allSettled([
    grantGates(stack, Object.values(brief.gates).flat()),
    ...boundAmong(stack, namesOf(stack.topology.nodes)).map(give),
  ]);
  return outcomes.flatMap((outcome) => (outcome.status === "rejected" ? messageOf(outcome.reason) : []));
}

/** A mark under /run, which lapses by itself, is no change to a node, and must not wait for its lock. */
async function mark(stack: Stack, verb: "touch" | "rm"): Promise<void> {
  const record = readRecord(stack);
  const controls = boundAmong(stack, namesOf(controlNodes(stack.topology)));
  if (record)
    await Promise.allSettled(controls.map((it) => attemptOnNode(stack, it, [verb, pauseFile(record)], AS_ROOT)));
}

/** Under bare `pulumi`, it comes before the engine's deletes. The pause is then left to lapse. */
export type Resume = (when?: "before-deletes") => Promise<string[]>;

/**
 * Pauses the watch, unless `isIdle` says that the run only waits for an answer. Returns what briefs it and ends the
 * pause. The run has done its work by then, so faults come back as warnings.
 */
export async function pauseWatch(stack: Stack, isIdle: () => boolean = () => false): Promise<Resume> {
  let marking = mark(stack, "touch");
  await marking;
  const end = Date.now() + LONGEST_PAUSE_MS;
  const renew = (): unknown => (marking = mark(stack, isIdle() || Date.now() > end ? "rm" : "touch"));
  const renewal = setInterval(renew, RENEW_MS).unref();
  return async (when) => {
    clearInterval(renewal);
    const faults = await briefWatch(stack, when !== undefined).catch((error: unknown) => {
      if (!(error instanceof NestorError)) throw error;
      return [error.message];
    });
    await marking.then(() => mark(stack, when ? "touch" : "rm"));
    return faults.map(
      (fault) => `the watch may have old gates or holds: ${fault}\nRun \`nestor up -s ${stack.name}\` again.`,
    );
  };
}
