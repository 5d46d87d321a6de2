// Takes a host's OSDs out of Ceph, which Rook never does by itself. Each step may be repeated.
import { messageOf, NestorError } from "../../model/common/errors";
import { describeFailure, lastLines, type Outcome } from "../system/process";
import { poll } from "../system/wait";
import { CEPH_NAMESPACE, CEPH_NAMESPACE as namespace, CLEAN_GROUP } from "../../model/topology/storage";
import type { Kubectl } from "./kubectl";
import type { LiveDeployment, LiveNode } from "../../model/phase/live-objects";
import type { KubeClient } from "./client";

/** Runs the `ceph` command. */
export type Ceph = (...args: string[]) => Promise<Outcome>;

const BUSY = 16;
const AGAIN = 11;

async function insist(ceph: Ceph, ...args: string[]): Promise<string> {
  const outcome = await ceph(...args);
  if (outcome.exitCode !== 0) throw new NestorError(`\`ceph ${args.join(" ")}\` failed: ${describeFailure(outcome)}`);
  return outcome.stdout;
}

/** Rook names a host's bucket after its node, with no dot. */
function bucketOf(node: string): string {
  return node.replaceAll(".", "-");
}

/** Undefined if Ceph does not know the host. */
export async function osdsOf(ceph: Ceph, node: string): Promise<string[] | undefined> {
  const tree = JSON.parse(await insist(ceph, "osd", "tree", "--format=json")) as {
    nodes: { type: string; name: string; children?: number[] }[];
  };
  const host = tree.nodes.find(({ type, name }) => type === "host" && name === bucketOf(node));
  return host && (host.children ?? []).map(String);
}

/** Returns once the other hosts have every copy. They serve all along, so nothing is degraded; it can take hours. */
export async function emptyOsds(ceph: Ceph, osds: readonly string[], progress: (text: string) => void): Promise<void> {
  if (osds.length === 0) return;
  // With its weight, a host would still draw data, which would move a second time at the purge.
  for (const osd of osds) await insist(ceph, "osd", "crush", "reweight", `osd.${osd}`, "0");
  await insist(ceph, "osd", "out", ...osds);
  const look = async (): Promise<Outcome> => {
    const outcome = await ceph("osd", "safe-to-destroy", ...osds);
    if (outcome.exitCode !== 0)
      progress(`moving Ceph's data: ${lastLines(outcome.stderr.replace(/^command .*/m, ""), 1)}`);
    return outcome;
  };
  await poll(
    { pauseMs: 2000, growth: 1.2, longestPauseMs: 30_000 },
    look,
    ({ exitCode }) => ![BUSY, AGAIN].includes(exitCode),
  );
  await insist(ceph, "osd", "safe-to-destroy", ...osds);
}

/** Their daemons must have been stopped. Ceph itself refuses to purge one that holds data. */
export async function purgeOsds(ceph: Ceph, node: string, osds: readonly string[]): Promise<void> {
  for (const osd of osds) {
    await insist(ceph, "osd", "down", osd);
    await insist(ceph, "osd", "purge", osd);
  }
  await insist(ceph, "osd", "crush", "remove", bucketOf(node));
}

const TOOLBOX = "rook-ceph-tools";
const OSD_LABEL = "app=rook-ceph-osd";

function inToolbox(kubectl: Kubectl, timeoutSeconds: number): Ceph {
  return (...args) =>
    kubectl.attempt(["exec", "-n", namespace, `deployment/${TOOLBOX}`, "--", "ceph", ...args], { timeoutSeconds });
}

/** Undefined while Ceph can't be asked. */
export async function uuidsInOsdMap(ceph: Ceph): Promise<string[] | undefined> {
  const { exitCode, stdout } = await ceph("osd", "dump", "--format=json");
  if (exitCode !== 0) return undefined;
  return (JSON.parse(stdout) as { osds: { uuid: string }[] }).osds.map(({ uuid }) => uuid);
}

/** By state, such as `3 active+undersized`. */
export async function uncleanGroups(ceph: Ceph): Promise<string[]> {
  const { pgmap } = JSON.parse(await insist(ceph, "status", "--format=json")) as {
    pgmap: { pgs_by_state?: { state_name: string; count: number }[] };
  };
  return (pgmap.pgs_by_state ?? []).flatMap(({ state_name: state, count }) =>
    CLEAN_GROUP.test(state) ? [] : `${count} ${state}`,
  );
}

/** As after a run that was cut short. Its OSDs can't start, so a wait for clean groups would not end. */
async function isDrained(client: KubeClient, node: string): Promise<boolean> {
  const live = await client.get<LiveNode>({ resource: "node", name: node });
  const filter = { namespace, selector: OSD_LABEL, fieldSelector: `spec.nodeName=${node},status.phase=Running` };
  return live?.spec.unschedulable === true && (await client.list("pod", filter)).length === 0;
}

/** What keeps Ceph from doing without the node's OSDs. The toolbox may itself be on the move after the last drain. */
export async function whyOsdsAreNeeded(kubectl: Kubectl, node: string): Promise<string | undefined> {
  const hasToolbox = await kubectl.get({ resource: "deployment.apps", namespace, name: TOOLBOX });
  if (!hasToolbox || !(await osdHosts(kubectl)).includes(node) || (await isDrained(kubectl, node))) return undefined;
  const unclean = await uncleanGroups(inToolbox(kubectl, 30)).catch(messageOf);
  if (typeof unclean === "string") return lastLines(unclean, 1);
  return unclean.length > 0 ? `some placement groups are not clean (${unclean.join(", ")})` : undefined;
}

/**
 * Moves a node's data to the other hosts while its OSDs still run. What it returns removes them, and is for when the
 * node is cordoned: Rook would otherwise start them again.
 */
export async function emptyCephHost(
  kubectl: Kubectl,
  node: string,
  progress: (text: string) => void,
): Promise<() => Promise<void>> {
  const ceph = inToolbox(kubectl, 120);
  const osds =
    (await kubectl.get({ resource: "deployment.apps", namespace, name: TOOLBOX })) && (await osdsOf(ceph, node));
  if (!osds) return async () => undefined;
  await emptyOsds(ceph, osds, progress);
  return async () => {
    progress(`purging the OSDs of ${node}`);
    // The drain may have moved it.
    await kubectl.run(["rollout", "status", "-n", namespace, `deployment/${TOOLBOX}`], { timeoutSeconds: 300 });
    for (const osd of osds) {
      await kubectl.deleteAndWait({ resource: "deployment.apps", namespace, name: `rook-ceph-osd-${osd}` }, 300);
    }
    await purgeOsds(ceph, node, osds);
  };
}

/** Pools come only once Ceph has been whole, so this tells a first mount from all that follows, on an adopted cluster too. */
export async function cephIsInUse(client: KubeClient): Promise<boolean> {
  return (await client.list(["cephblockpool.ceph.rook.io"], { namespace: CEPH_NAMESPACE })).length > 0;
}

function osdDeployments(client: KubeClient): Promise<LiveDeployment[]> {
  return client.list<LiveDeployment>(["deployment.apps"], { namespace, selector: OSD_LABEL });
}

/** The node of each OSD. */
export async function osdHosts(client: KubeClient): Promise<string[]> {
  const osds = await osdDeployments(client);
  return osds.flatMap(({ spec }) => spec.template.spec?.nodeSelector?.["kubernetes.io/hostname"] ?? []);
}

/** Those that Rook has deployed, and those that only Ceph knows, such as one that is being prepared. */
export async function osdUuids(kubectl: Kubectl): Promise<{ osds: string[]; isSilent: boolean }> {
  const [osds, mapped] = await Promise.all([osdDeployments(kubectl), uuidsInOsdMap(inToolbox(kubectl, 20))]);
  const variables = osds.flatMap(({ spec }) => spec.template.spec?.containers.flatMap(({ env = [] }) => env) ?? []);
  const deployed = variables.flatMap(({ name, value }) => (name === "ROOK_OSD_UUID" && value) || []);
  return { osds: [...(mapped ?? []), ...deployed], isSilent: !mapped };
}
