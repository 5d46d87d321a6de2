// Takes a host's OSDs out of Ceph, which Rook never does by itself. Each step may be repeated.
import { NestorError } from "../../../model/common/errors";
import { describeFailure, lastLines, type Outcome } from "../../system/process";
import { poll } from "../../system/wait";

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
