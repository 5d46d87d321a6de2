// What runs out on a host, and the jobs of its timers.
import { ok, type Finding } from "../health/live";
import { failWith, type AuditedHost, type FilesystemFacts } from "./host-facts";

/** In percent. A kubelet starts to evict pods at the first. */
export const FULL = { soon: 85, now: 95 };

/** Its last result is not known meanwhile. */
export const JOB_RUNS = "it is running";

function classifyShare(percent: number, detail: string, remedy: string): Finding {
  if (percent < FULL.soon) return ok(detail);
  const finding = failWith(detail, remedy);
  return percent < FULL.now ? { ...finding, status: "ok", degraded: true } : finding;
}

const onNode = ({ topology, node }: AuditedHost, command: string): string =>
  `\`nestor ssh -s ${topology.stack} ${node.name} sudo ${command}\``;

function classifyFilesystem(host: AuditedHost, { path, volume, bytes, inodes }: FilesystemFacts): Finding {
  const claim = volume && host.claims?.[volume];
  const what = claim ? `the volume of the claim ${claim}` : volume ? `the volume ${volume}` : `the disk of ${path}`;
  const detail = inodes > bytes ? `${what} has used ${inodes}% of its inodes` : `${what} is ${bytes}% full`;
  const remedy = volume
    ? "delete some of its data, or grow it: under `sizes` for nestor's own services, or else in its claim"
    : `see what fills it with ${onNode(host, `du -xh -d 3 -t 1G ${path}`)}, and free some`;
  // Prometheus fills nine tenths of its volume, and then drops its oldest data.
  const limitsItself = claim?.startsWith("monitoring/prometheus-") && Math.max(bytes, inodes) < FULL.now;
  return limitsItself ? ok(detail) : classifyShare(Math.max(bytes, inodes), detail, remedy);
}

function classifyInotify(host: AuditedHost): Finding | false {
  const shares = (host.facts.inotify ?? []).map((it) => ({ ...it, percent: Math.floor((100 * it.used) / it.limit) }));
  const [worst] = shares.sort((one, other) => other.percent - one.percent);
  if (!worst) return false;
  const { what, user, used, limit, percent } = worst;
  const raise = onNode(host, `sysctl fs.inotify.max_user_${what}=${2 * limit}`);
  return classifyShare(
    percent,
    `the user ${user} has ${used} of ${limit} inotify ${what}`,
    `restart the program that hoards them, or run ${raise} and keep that in /etc/sysctl.d`,
  );
}

export function classifyLimits(host: AuditedHost): Record<string, Finding | false> {
  const { filesystems = [], jobs = [] } = host.facts;
  const ofDisks = filesystems.map((it) => [
    it.volume ? `volume/${it.volume}` : `disk/${it.path}`,
    classifyFilesystem(host, it),
  ]);
  const ofJobs = jobs.map(({ name, isRunning, log }) => {
    const remedy = `fix that, and run ${onNode(host, `systemctl start ${name}`)}. ${onNode(host, `journalctl -u ${name}`)} has more`;
    return [
      `job/${name}`,
      isRunning ? ok(JOB_RUNS) : failWith(`the last run of ${name} failed\n${log}`.trim(), remedy),
    ];
  });
  return {
    ...(Object.fromEntries([...ofDisks, ...ofJobs]) as Record<string, Finding>),
    inotify: classifyInotify(host),
  };
}
