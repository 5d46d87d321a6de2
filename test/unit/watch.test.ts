import execa from "execa";
import path from "node:path";
import { ANSIBLE_FOLDER } from "../../adapters/ansible/run";
import { programFiles } from "../../adapters/verdicts/watch/program";
import { DERIVED_FILES } from "../../cli/derived-files";
import { sequenceOf } from "../../model/phase/sequence";
import { classifyLimits } from "../../model/verdicts/audit/host-limits";
import { classifyRecent } from "../../model/verdicts/health/objects";
import { PROGRAM, SETTINGS } from "../../model/verdicts/watch/layout";
import { advance, isSettling, isWatching, newestLedger, SETTLE_MS } from "../../model/verdicts/watch/ledger";
import { mailText, webhookBody } from "../../model/verdicts/watch/messages";
import { newsIn } from "../../model/verdicts/watch/news";
import { problemsThrownBy, topologyOf } from "../support/topology";

const HOOK = "https://hooks.example.org/x?token=s3cret";
const MAIL = "mailto:ops@example.org";

describe("the key", () => {
  const alertsOf = (alerts: unknown) => topologyOf({ alerts });
  const relayOf = (smtp: object) => alertsOf({ to: MAIL, smtp }).alerts!.relay;

  test("brings the watch, unless it says none", () => {
    expect([HOOK, undefined].map((to) => sequenceOf(alertsOf(to ? { to } : "none")).includes("watch"))).toEqual([
      true,
      false,
    ]);
    expect(alertsOf("None")).toMatchObject({ declinesAlerts: true });
  });

  test("a generated file has no URL whole", () => {
    const text = DERIVED_FILES["run-params"](alertsOf({ to: HOOK, heartbeat: HOOK }));
    expect([text.includes("https://hooks.example.org/"), text.includes("s3cret")]).toEqual([true, false]);
  });

  test("a login, or a port for it, brings TLS", () => {
    expect(relayOf({ host: "mail.example.org" })).toMatchObject({ port: 25, tls: false, from: "ops@example.org" });
    expect(relayOf({ host: "mail.example.org:465" })).toMatchObject({ tls: true });
    expect(relayOf({ host: "mail.example.org", username: "me@example.org", password_file: "~/p" })).toMatchObject({
      ...{ port: 587, tls: true, from: "me@example.org", passwordFile: "/home/test/p" },
    });
  });

  test.each([
    [{ heartbeat: HOOK }, /alerts.to: alerts have nowhere to go/],
    [{ to: MAIL }, /smtp.host: mail needs a relay/],
    [{ to: ["none", HOOK] }, /none stands alone/],
    [{ to: HOOK, smtp: { host: "a.example" } }, /has no mail address/],
    [{ to: "https://me:s3cret@hooks.example.org" }, /won't do. Write mailto:ADDRESS/],
    [{ to: `${HOOK} x` }, /won't do/],
    [{ to: "mailto:a@example.org,b@example.org" }, /won't do/],
    [{ to: MAIL, smtp: { host: "localhost" } }, /would dial itself/],
    [{ to: MAIL, smtp: { host: "a.example", username: "me" } }, /username has no password/],
    [{ to: MAIL, smtp: { host: "a.example", username: "me", password_file: "p", tls: false } }, /in clear/],
  ])("%j is one error, which quotes no URL", (alerts, error) => {
    const problems = problemsThrownBy(() => alertsOf(alerts));
    expect(problems).toEqual([expect.stringMatching(error)]);
    expect(problems.join()).not.toContain("s3cret");
  });
});

const problem = (id: string, status = "fail", detail = id): any => ({ id, status, detail });

describe("the ledger", () => {
  /** One look every SETTLE_MS. `?` is a look that can't tell. */
  function told(...looks: string[]) {
    let ledger = newestLedger([], 0);
    looks.forEach((ids, at) => {
      const problems = ids.split(" ").flatMap((id) => (/\w/.test(id) ? problem(id) : []));
      ledger = advance(ledger, { problems, isHidden: () => ids === "?" }, at * SETTLE_MS, SETTLE_MS);
    });
    return ledger.outbox.map(
      ({ status, at, problems }) => `${at / SETTLE_MS} ${status} ${problems.map(({ id }) => id)}`,
    );
  }

  test("what passes is not told, and what lasts is told once, as is its end", () => {
    expect(told("a", "", "a", "")).toEqual([]);
    expect(told("a", "a", "a", "", "a", "", "", "")).toEqual(["1 firing a", "6 resolved a"]);
  });

  test("what can't be seen is not over", () => {
    expect(told("a", "a", "", "?", "?", "", "a")).toEqual(["1 firing a"]);
  });

  test("a silent node that turns out to be down, a volume on two nodes and a failed backup are one message each", () => {
    expect(told("node/n/ssh", "node/n/ssh", "node/n/down", "node/n/down", "node/n/down")).toHaveLength(1);
    expect(told(...Array(2).fill("host/a/volume/v host/b/volume/v"))).toHaveLength(1);
    expect(told(...Array(2).fill("host/a/job/nestor-backup backup/age"))).toHaveLength(1);
  });

  test("a pause does not start the count again", () => {
    expect(told("a", "?", "a")).toEqual(["2 firing a"]);
  });

  test("a warning that becomes a failure is told again, once", () => {
    let ledger = newestLedger([], 0);
    for (const status of ["warn", "warn", "fail", "warn", "fail"])
      ledger = advance(ledger, { problems: [problem("a", status)], isHidden: () => false }, 0, 0);
    expect(ledger.outbox.map(({ problems }) => problems[0]!.status)).toEqual(["warn", "fail"]);
  });

  test("a flood is one message", () => {
    expect(told(...Array(2).fill([..."abcdefghijk"].join(" ")))).toHaveLength(1);
  });

  test("a second look is asked for only while something is new", () => {
    const look = { problems: [problem("a")], isHidden: () => false };
    const first = advance(newestLedger([], 0), look, 0, SETTLE_MS);
    expect([first, advance(first, look, SETTLE_MS, SETTLE_MS)].map(isSettling)).toEqual([true, false]);
  });

  test("a node that has missed a turn, or can't deliver, is stood in for", () => {
    const turn: any = { at: 0, faults: [] };
    expect([isWatching(turn, 300_000), isWatching(turn, 540_000), isWatching({ ...turn, faults: ["no"] }, 1)]).toEqual([
      true,
      false,
      false,
    ]);
  });
});

function afterCrash(minutes: number) {
  const containerStatuses = [{ restartCount: 3, lastState: { terminated: { finishedAt: "1970-01-01T00:00:00Z" } } }];
  const status = { conditions: [{ type: "Ready", status: "True" }], containerStatuses };
  return { now: minutes * 60_000, pods: [{ metadata: { namespace: "shop", name: "a-1" }, status }] };
}

describe("news", () => {
  const gates = new Map([
    ["web", [{ kind: "rollout", object: { resource: "deployment.apps", namespace: "shop", name: "a" } }]],
  ]) as any;
  const lookAt = (problems: any[], readings = {}, undecided: string[] = []) =>
    newsIn({ problems, undecided, readings: { held: [], nodes: [], pods: [], checks: [], ...readings } as any }, gates);

  test("a hold, a restart and all of a held phase are none, and a kill for memory is", () => {
    const problems = [
      ...[problem("hold/web", "warn"), problem("phase/web/rollout:a"), problem("pod/shop/a-1", "warn")],
      ...[
        problem("pod/db/a/main", "warn", "it was killed"),
        problem("pod/db/b/main", "warn", "it was killed for lack of memory"),
      ],
      ...[problem("host/n/disk//var", "warn"), problem("backup/age", "skip")],
    ];
    expect(lookAt(problems, { held: ["web"] }).problems.map(({ id }) => id)).toEqual([
      "pod/db/b/main",
      "host/n/disk//var",
      "backup/age",
    ]);
  });

  test.each([
    ["phase/web/rollout:a", { api: {} }, true],
    ["phase/web/rollout:a", { checks: [{ phase: "web", id: "rollout:a", status: "fail" }] }, true],
    ["phase/web/rollout:a", { checks: [{ phase: "web", id: "rollout:a", status: "ok" }] }, false],
    ["host/n/certificates", { nodes: [{ name: "n", silence: "no SSH" }] }, true],
    ["host/n/certificates", { api: {} }, false],
    ["pod/shop/a-1", afterCrash(9), true],
    ["phase/web/rollout:deployment/shop/a", afterCrash(9), true],
    ["phase/web/rollout:deployment/shop/a", afterCrash(11), false],
    ["host/n/job/running", {}, true],
  ])("%s, with %j, is hidden: %s", (id, readings, isHidden) => {
    expect(lookAt([], readings, ["host/n/job/running"]).isHidden(problem(id))).toBe(isHidden);
  });
});

test("a pod's words add no header to a mail", () => {
  const message: any = {
    status: "firing",
    at: 0,
    problems: [problem("a", "fail", "é\rBcc: x@example.org =?utf-8?q?x?=\n.\nmore")],
  };
  const [head] = mailText("lab", message, { from: "a@example.org", to: "b@example.org" }).split("\r\n\r\n");
  expect(head).toContain("\r\nSubject: [lab] broken:   Bcc: x@example.org  ?utf-8?q?x?=\r\nDate");
});

test("nor a mention to a chat", () => {
  const message: any = { status: "firing", at: 0, problems: [problem("a", "fail", "<!channel>")] };
  expect(JSON.parse(webhookBody("lab", message)).text).toContain("broken: &lt;!channel&gt;");
});

test("CephFS, which has no count of free inodes, has used none", async () => {
  const script = `import node_state, os, types
for free in (-1, 2**64 - 1, 0):
    os.statvfs = lambda _: types.SimpleNamespace(f_blocks=10, f_bfree=9, f_bavail=9, f_files=7, f_ffree=free)
    print(node_state.usage_of("/", None)["inodes"])`;
  const { stdout } = await execa("python3", ["-Bc", script], { cwd: path.join(ANSIBLE_FOLDER, "module_utils") });
  expect(stdout.split("\n")).toEqual(["0", "0", "100"]);
});

test("a disk, its inodes and inotify warn from 85% and fail from 95%", () => {
  const verdictsAt = (share: number) => {
    const filesystems = [
      { path: "/", bytes: share, inodes: 1 },
      { path: "/var", bytes: 1, inodes: share },
    ];
    const inotify = [
      { what: "watches", user: 0, used: 1, limit: 100 },
      { what: "instances", user: 0, used: share, limit: 100 },
    ];
    const findings = classifyLimits({
      topology: { stack: "lab" },
      node: { name: "n" },
      facts: { filesystems, inotify },
    } as any);
    return Object.values<any>(findings).map(({ status, degraded }) => (degraded ? "warn" : status));
  };
  expect([84, 85, 95].map(verdictsAt)).toEqual(["ok", "warn", "fail"].map((status) => Array(3).fill(status)));
});

test("Prometheus keeps its volume at 90% by design", () => {
  const filesystems = ["a", "b"].map((volume) => ({ path: "/", volume, bytes: 92, inodes: 1 }));
  const claims = { a: "monitoring/prometheus-kube-prometheus-stack-prometheus-db-0", b: "monitoring/storage-loki-0" };
  const findings: any = classifyLimits({ facts: { filesystems }, claims } as any);
  expect([findings["volume/a"].degraded, findings["volume/b"].degraded]).toEqual([undefined, true]);
});

test("a database's last backup may be two days old", () => {
  const statusAfter = (hours: number) =>
    classifyRecent({ status: { last: "1970-01-01T00:00:00Z" } } as any, ["status", "last"], 48, hours * 3_600_000)
      .status;
  expect([48, 49].map(statusAfter)).toEqual(["ok", "fail"]);
});

test("the program needs nothing but Node.js until it reads its settings", async () => {
  const input = (await programFiles())[PROGRAM];
  const { stderr } = await execa("node", ["-"], { input, cwd: "/", reject: false });
  expect(stderr.slice(-2000)).toContain(`path: '${SETTINGS}'`);
}, 120_000);
