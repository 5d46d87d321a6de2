// What an operator meets at night, on real nodes. Each remedy is run as it is printed. The tests run in order.
import { soon } from "../support/day-two";
import { exits, succeeds } from "../support/project";
import { settingsBench } from "../support/settings";

jest.setTimeout(400_000);

const addon = (name: string, timeout: string) => ({
  name,
  needs: ["registry"],
  manifests: [`addons/${name}.yaml`],
  timeout,
});
const file = (timeout = "5m") => ({ addons: [addon("web", "5m"), addon("notes", timeout)] });
const bench = settingsBench({ layers: ["registry"] });

function workload(
  kind: string,
  name: string,
  { image = "busybox:1.37", run = "exec httpd -f", node = "cp1", spec = {} },
) {
  const labels = { app: name };
  const pod = {
    nodeSelector: { "kubernetes.io/hostname": node },
    terminationGracePeriodSeconds: 1,
    containers: [
      {
        name: "main",
        image,
        command: ["sh", "-c", run],
        readinessProbe: { tcpSocket: { port: 80 }, periodSeconds: 2 },
      },
    ],
  };
  const template = { metadata: { labels }, spec: pod };
  return JSON.stringify({
    apiVersion: "apps/v1",
    kind,
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  });
}

function ship({ image, run = "exec httpd -f -h /etc" }: { image?: string; run?: string } = {}) {
  const web = [
    workload("Deployment", "web", { image, spec: { replicas: 1 } }),
    workload("Deployment", "idle", { spec: { replicas: 0 } }),
    workload("DaemonSet", "nowhere", { node: "none" }),
  ];
  bench.project.write("topologies/addons/web.yaml", web.join("\n---\n"));
  bench.project.write("topologies/addons/notes.yaml", workload("StatefulSet", "notes", { run, node: "node1" }));
}

const up = () => bench.nestor("up", "--yes");
const problems = async (code: number) =>
  JSON.parse((await exits(code, bench.nestor("status", "--json"))).stdout).problems;
const healthy = () =>
  soon(async () => expect((await succeeds(bench.nestor("status"))).stdout).toMatch(/^lab: healthy/), 60);
const worst = (expected: object) =>
  soon(async () => {
    const [first] = await problems(1);
    expect(first).toMatchObject(expected);
    return first;
  }, 40);

function follow({ remedy }: { remedy: string }) {
  const words = /`nestor ([^`]*)`/.exec(remedy)![1]!.split(" ");
  return succeeds(bench.project.nestor(words[0] === "up" ? [...words, "--yes"] : words));
}

afterAll(() => bench.tearDown().finally(bench.project.remove));

test("workloads that are meant to have no pod mount, and all is healthy", async () => {
  ship();
  bench.declare(file());
  await succeeds(up());
  expect(await problems(0)).toEqual([]);
});

test("a missing image ends its gate early, and a crash is told at once and waited for", async () => {
  ship({ image: "registry:80/web:nope", run: "echo cannot open database; exit 3" });
  bench.declare(file("40s"));
  const { stderr } = await exits(1, up());
  expect(stderr).toMatch(/^web: deployment web\/web .*registry:80\/web:nope: not found[^]*^web: failed/m);
  expect(stderr).toMatch(/^notes: statefulset .* exited with code 3.*\n.*\n +cannot open database[^]*^notes: failed/m);
  expect(stderr).toContain("The phase web failed: The gate did not hold, and waiting will not help.");
  expect(stderr).toContain("The phase notes failed: The gate did not hold within 40 s.");
  const found = await problems(1);
  const of = (phase: string) => found.find(({ affects }) => affects?.includes(phase));
  expect(of("web").remedy).toContain("push that image, or correct its name");
  await soon(async () => expect((await follow(of("notes"))).stdout).toBe("cannot open database"), 20);
});

test("going back replaces the pod that the StatefulSet left on the bad revision", async () => {
  ship();
  bench.declare(file("90s"));
  expect((await succeeds(up())).stderr).toContain(
    "notes: replaced the pod notes/notes-0, which was stuck on an old revision",
  );
  await healthy();
});

test("a cordon is named by status and by audit", async () => {
  await bench.kubectl("cordon", "node1");
  await bench.kubectl("delete", "pod", "-n", "notes", "notes-0");
  const cordon = await worst({ detail: expect.stringContaining("node1 is cordoned"), affects: ["notes"] });
  const { checks } = JSON.parse((await exits(1, bench.nestor("audit", "--json"))).stdout);
  expect(checks.find(({ id }) => id.startsWith("phase/notes/rollout")).detail).toMatch(
    /^node1 is cordoned.*Remedy: .*uncordon node1/,
  );
  await follow(cordon);
  await healthy();
});

test("ssh passes a command line and its exit code, and a killed container is named", async () => {
  const { stdout } = await exits(7, bench.nestor("ssh", "node1", "hostname | tr n N; exit 7"));
  expect(stdout).toBe("Node1");
  expect((await exits(2, bench.nestor("ssh", "node9"))).stderr).toContain("It has cp1, node1");
  await succeeds(bench.nestor("ssh", "node1", "sudo kill -9 $(pgrep -xf 'httpd -f -h /etc')"));
  const killed = { status: "warn", detail: expect.stringMatching(/notes-0: main: it was killed at .* runs again/) };
  await soon(async () => expect(await problems(0)).toMatchObject([killed]), 60);
});

test("a stopped kubelet is named before Kubernetes notices", async () => {
  await bench.onNode("node1", "systemctl", "stop", "kubelet");
  await follow(await worst({ detail: "kubelet is stopped on node1" }));
  await healthy();
});

test("a reboot drains the node, is in its audit log, and leaves it taking pods", async () => {
  const bootOf = async () => (await bench.node("node1")).status.nodeInfo.bootID;
  const podOf = () => bench.kubectl("get", "pod", "-n", "notes", "notes-0", "-o", "jsonpath={.metadata.uid}");
  const [boot, pod] = await Promise.all([bootOf(), podOf()]);
  await succeeds(bench.nestor("node", "reboot", "node1", "--yes"));
  expect(await bootOf()).not.toBe(boot);
  expect(await podOf()).not.toBe(pod);
  expect(await bench.onNode("node1", "tail", "-n1", "/var/log/cluster-bootstrap.log")).toContain("command=reboot");
  await healthy();
});

test("history has every command that changed something, who ran it, and the objects", async () => {
  const { runs } = JSON.parse((await succeeds(bench.nestor("history", "--json"))).stdout);
  expect(runs.map(({ command, args, outcome }) => [command, ...args, outcome].join(" "))).toEqual([
    ...["up ok", "up failed", "up ok"],
    ...["kubectl cordon node1 ok", "kubectl delete pod -n notes notes-0 ok", "kubectl uncordon node1 ok"],
    ...["ssh node1 failed", "ssh node9 refused", "ssh node1 ok", "ssh node1 ok", "node reboot node1 ok"],
  ]);
  const { stdout } = await succeeds(bench.nestor("history", runs[1].id));
  expect(stdout).toMatch(/by \S+@\S+[^]*update deployment web\/web +spec.template.spec.containers\[main\].image/);
});

test("a stopped machine is named, and up starts it", async () => {
  await bench.stopMachine("node1");
  await follow(await worst({ detail: "the machine node1 is stopped" }));
  await healthy();
});
