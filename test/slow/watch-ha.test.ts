// Three control nodes speak as one, and renew their certificates in turn. The tests run in order.
import { X509Certificate } from "node:crypto";
import { taggedImage } from "../../model/upstream/images";
import { soon, up } from "../support/day-two";
import { watchedServers, type Watched } from "../support/watched";

jest.setTimeout(600_000);

const CONTROLS = ["cp1", "cp2", "cp3"];
let site: Watched;

const lookFrom = (hosts: string[]) => Promise.all(hosts.map((host) => site.sh(host, "nestor-watch")));
const kubectl = (line: string) => site.sh("cp3", `kubectl --kubeconfig /etc/kubernetes/admin.conf ${line}`);
const awaitProblem = (text: string | RegExp) =>
  soon(async () => expect((await site.prod.nestor("status")).stdout).toMatch(text), 150);

beforeAll(async () => {
  site = await watchedServers(CONTROLS, ["busybox"]);
  const network = { cni: "bridge", control_plane_lb: { mode: "keepalived", vip: site.hosts.spareAddress } };
  site.declare({ layers: [], backups: "none", network });
  await up(site.prod);
  // So that no timer changes who speaks.
  await Promise.all(CONTROLS.map((host) => site.sh(host, "systemctl stop nestor-watch.timer nestor-watch")));
  await lookFrom(["cp1"]);
});

afterAll(() => site?.stop());

test("a fault is one message, and another node takes over without repeating it", async () => {
  await kubectl(`run shop --image ${taggedImage("busybox")} --overrides '{"spec":{"nodeName":"cp3"}}' -- false`);
  // The kubelet may give the reason as Error all through a back-off. By the second, the pod stays down for a look.
  await awaitProblem(/default\/shop .*exited with code 1.*\([2-9] restarts/);
  expect((await lookFrom(CONTROLS)).slice(1)).toEqual(["cp1 is watching.", "cp1 is watching."]);
  expect(await site.news()).toEqual([expect.stringContaining("broken: pod default/shop")]);

  await lookFrom(["cp2"]);
  await site.hosts.freeze("cp1", true);
  try {
    await awaitProblem("cp1 is down");
    const beats = site.receivers.beats.length;
    expect((await lookFrom(["cp2", "cp3"]))[1]).toBe("cp2 is watching.");
    expect(await site.news()).toEqual([expect.stringContaining("broken: cp1 is down")]);
    expect(site.receivers.beats.length).toBe(beats + 1);

    // A restart would now leave one API server.
    await site.ageCertificates("cp2");
    expect(await site.sh("cp2", "nestor-certificates 2>&1 || true")).toContain("Nothing was renewed");
  } finally {
    await site.hosts.freeze("cp1", false);
  }
});

test("nodes whose certificates are due at once renew them one after the other", async () => {
  await soon(() => kubectl("wait node/cp1 --for condition=Ready --timeout 5s"), 120);
  await Promise.all(CONTROLS.map(site.ageCertificates));
  const daysServed = (host: string) =>
    site
      .sh(host, `python3 -c "import ssl; print(ssl.get_server_certificate(('127.0.0.1', 6443)))"`)
      .then((pem) => Math.round((Date.parse(new X509Certificate(pem).validTo) - Date.now()) / 86_400_000))
      .catch(() => undefined);
  await soon(async () => expect(await Promise.all(CONTROLS.map(daysServed))).toEqual([20, 20, 20]));
  const renew =
    "systemctl start nestor-certificates; date +%s; grep renew-certificates /var/log/cluster-bootstrap.log | tail -1";
  const spans = (await Promise.all(CONTROLS.map((host) => site.sh(host, renew))))
    .map((text) => text.split(/\s/))
    .map(([end, start]) => ({ start: Date.parse(start!) / 1000, end: Number(end) }))
    .sort((one, other) => one.start - other.start);
  // Both are whole seconds, and an end is noted after the lock is let go.
  expect(spans.slice(1).filter(({ start }, at) => start < spans[at]!.end - 2)).toEqual([]);
  expect(spans.filter(({ start, end }) => end - start <= 2)).toEqual([]);
  expect(await Promise.all(CONTROLS.map(daysServed))).toEqual([365, 365, 365]);
});

test("the first node comes back to what the second has said", async () => {
  await kubectl("delete pod shop --now");
  await soon(
    async () => expect((await site.prod.nestor("status")).stdout).not.toMatch(/is down|pod .* is |not answer/),
    120,
  );
  await lookFrom(["cp1"]);
  expect(await lookFrom(["cp2", "cp3"])).toEqual(["cp1 is watching.", "cp1 is watching."]);
  expect(await site.news()).toEqual(
    ["cp1 is down", "pod default/shop"].map((it) => expect.stringContaining(`well again: ${it}`)),
  );
});
