// A prod stack that 0.2.0 mounted on two servers with two interfaces each is closed by this release. The tests follow one
// cluster, in order.
import execa from "execa";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import http from "node:http";
import net from "node:net";
import { stringify } from "yaml";
import { closeConnections } from "../../adapters/hosts/ssh";
import { CONTAINERD_MINOR } from "../../model/cluster/package-sources/packages";
import { taggedImage } from "../../model/upstream/images";
import { rewrite, soon, up } from "../support/day-two";
import { goBackToRelease, hasFirstRelease, SECOND_RELEASE } from "../support/first-release";
import { benchOf, type Bench } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";
import { given } from "../support/skip";
import { accessOf, basic, portsOf, startServers, type Servers } from "../support/two-networks";

jest.setTimeout(600_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
import { mergeBricks } from "./components/bricks/merge";
import { mailpit } from "./components/phases/monitoring/mailpit";
export = () => mountStack({ phases: [{ name: "inbox", needs: ["bootstrap"], plan: (t) => mergeBricks(mailpit(t)) }] });
`;

/** Counts what is sent to it, and echoes whatever follows an upgrade. */
const NOTES = `let writes = 0;
require("http").createServer(async (request, response) => {
  const hash = require("crypto").createHash("sha256");
  for await (const chunk of request) hash.update(chunk);
  if (request.method !== "GET") writes++;
  const { authorization } = request.headers;
  response.end(JSON.stringify({ writes, sha256: hash.digest("hex"), authorization }));
}).on("upgrade", (_, socket) => {
  socket.on("error", () => {}).write("HTTP/1.1 101 Switching\\r\\nConnection: upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n");
  socket.pipe(socket);
}).listen(3000);`;

function notesObjects() {
  const [metadata, labels] = [{ name: "notes" }, { app: "notes" }];
  const ports = [{ name: "web", containerPort: 3000 }];
  const containers = [{ name: "notes", image: taggedImage("node"), command: ["node", "-e", NOTES], ports }];
  const template = { metadata: { labels }, spec: { nodeName: "srv2", containers } };
  const service = { clusterIP: "None", selector: labels, ports: [{ port: 80, targetPort: "web" }] };
  return [
    { apiVersion: "apps/v1", kind: "Deployment", metadata, spec: { selector: { matchLabels: labels }, template } },
    { apiVersion: "v1", kind: "Service", metadata, spec: service },
  ];
}

let servers: Servers;
let supply: any;
let prod: Bench;
let [urls, passwords]: Record<string, string>[] = [];

function declare(more: object = {}) {
  const file = {
    ...supply,
    target_kind: "prod",
    ssh: { user: servers.user, key: servers.key },
    nodes: servers.nodes,
    network: { control_plane_lb: { mode: "keepalived", vip: servers.spareAddress } },
    layers: ["portal"],
    addons: [{ name: "team", manifests: ["notes.yaml"], uis: [{ service: "notes" }] }],
  };
  rewrite(prod, stringify({ ...file, ...more }));
}

const at = (host: string, id: string) => urls![id]!.replace(/\/\/[\d.]+/, `//${host}`);
const notes = (init: RequestInit = {}, headers: object = basic(passwords!["team.notes"])) =>
  fetch(urls!["team.notes"]!, { ...init, headers: { ...headers } });
const writes = async () => ((await (await notes()).json()) as any).writes;
const inbox = async () => {
  const answer = await fetch(`${urls!["mailpit-ui"]}/api/v1/messages`, { headers: basic(passwords!["mailpit-ui"]) });
  return ((await answer.json()) as any).messages.map(({ Subject }: any) => Subject).sort();
};
const mailCommand = (subject: string, url = urls!["mailpit-smtp"]!) =>
  `printf 'Subject: ${subject}\\r\\n\\r\\n' | curl -sS -m 9 ${url.replace("tcp", "smtp")} --mail-from a@b.c --mail-rcpt d@e.f -T -`;
const mail = async (subject: string, options = "") =>
  (await execa("sh", ["-c", `${mailCommand(subject)} ${options}`], { reject: false })).exitCode === 0;

function upgrade(url: string, headers: object) {
  const key = { "sec-websocket-key": randomBytes(16).toString("base64"), "sec-websocket-version": 13 };
  const request = http.get(url, { headers: { connection: "upgrade", upgrade: "websocket", ...key, ...headers } });
  return new Promise<[number?, net.Socket?]>((resolve, reject) => {
    for (const event of ["upgrade", "response"])
      request.on(event, (response, socket) => resolve([response.resume().statusCode, socket]));
    request.on("error", reject);
  });
}

async function expectSettled() {
  await succeeds(prod.nestor("preview", "--detailed-exitcode"));
}

given(
  hasFirstRelease,
  "the repository's history",
  describe,
)("a prod stack with two interfaces", () => {
  beforeAll(async () => {
    prod = benchOf(createProject({ index: PROGRAM }), "prod", { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" });
    servers = await startServers(["srv1", "srv2"]);
    supply = await servers.supply(["nginx", "mailpit", "node"].map(taggedImage));
    prod.project.write(
      "notes.yaml",
      notesObjects()
        .map((object) => stringify(object))
        .join("---\n"),
    );
    const comeForward = await goBackToRelease(prod.project, SECOND_RELEASE);
    // The servers' mirror holds today's containerd alone.
    const pins = "model/cluster/supply/packages.ts";
    prod.project.write(pins, prod.project.read(pins).replace('"2.2"', `"${CONTAINERD_MINOR}"`));
    prod.project.write("index.ts", PROGRAM);
    declare({ site: { mirror: supply.site.mirror } });
    await up(prod);
    ({ urls } = await accessOf(prod));
    comeForward();
    prod.project.write("index.ts", PROGRAM);
    declare();
  });

  afterAll(async () => {
    await closeConnections(prod.project.stack("prod")).finally(() => servers?.stop());
    prod.project.remove();
  });

  test("as 0.2.0 left it, everything answers outside, with no login", async () => {
    expect(Object.keys(urls!).sort()).toEqual(["mailpit-smtp", "mailpit-ui", "portal-ui", "team.notes"]);
    expect(await servers.openOutside(portsOf(urls!))).toHaveLength(4);
    expect((await notes({ method: "POST" }, {})).status).toBe(200);
  });

  test("the plan shows the proxies and the nodes' change, and every port stays", async () => {
    const { stdout } = await succeeds(prod.nestor("preview"));
    await up(prod);
    const before = portsOf(urls!);
    ({ urls, passwords } = await accessOf(prod));
    expect(portsOf(urls!)).toEqual(before);
    expect(stdout).toMatch(/node srv2 .*answer on the cluster's addresses only/);
    expect(stdout).toMatch(/DaemonSet team\/nestor-notes/i);
    expect(Object.keys(passwords!).sort()).toEqual(["mailpit-smtp", "mailpit-ui", "team.notes"]);
    expect(prod.project.read(".nestor/state/.pulumi/stacks/nestor/prod.json")).not.toContain(passwords!["team.notes"]);
    await expectSettled();
  });

  test("only SSH answers outside, while each node's own address and the VIP serve", async () => {
    expect(await servers.openOutside([22, ...portsOf(urls!)])).toEqual([22]);
    for (const host of [...Object.values(servers.addresses), servers.spareAddress])
      expect((await fetch(at(host, "portal-ui"))).status).toBe(200);
  });

  test("a firewall that flushes the rules leaves the ports open for a moment only", async () => {
    await servers.exec("srv2", ["iptables", "-t", "mangle", "-F"]);
    await soon(async () => expect(await servers.openOutside(portsOf(urls!))).toEqual([]));
  });

  test("mail needs the password, but not from a node or a pod", async () => {
    const login = `-u admin:${passwords!["mailpit-smtp"]}`;
    const sent = [await mail("stranger"), await mail("guess", "-u admin:admin"), await mail("operator", login)];
    expect(sent).toEqual([false, false, true]);
    for (const node of ["srv1", "srv2"]) await servers.exec(node, ["sh", "-c", mailCommand(node)]);
    const send = `(printf 'HELO a\\r\\nMAIL FROM:<a@b.c>\\r\\nRCPT TO:<d@e.f>\\r\\nDATA\\r\\nSubject: pod\\r\\n\\r\\n.\\r\\nQUIT\\r\\n'; sleep 2) | nc mailpit.mail 1025`;
    await prod.kubectl("exec", "-n", "team", "deployment/notes", "--", "sh", "-c", send);
    expect(await inbox()).toEqual(["operator", "pod", "srv1", "srv2"]);
  });

  test("with no login, another's password or another origin, a request changes nothing", async () => {
    const before = [await writes(), await inbox()];
    for (const [id, other] of [
      ["team.notes", "mailpit-ui"],
      ["mailpit-ui", "team.notes"],
    ] as const) {
      const erase = async (headers: object, path = "/api/v1/messages") =>
        (await fetch(urls![id] + path, { method: "DELETE", headers: { ...headers } })).status;
      const foreign = { ...basic(passwords![id]), origin: "http://example.org" };
      expect([await erase({}), await erase(basic(passwords![other])), await erase(foreign)]).toEqual([401, 401, 403]);
      expect(await erase({}, "/.nestor/probe")).toBe(204);
      expect((await upgrade(`${urls![id]}/api/events`, {}))[0]).toBe(401);
    }
    expect([await writes(), await inbox()]).toEqual(before);
  });

  test("websockets and large uploads pass, and the password stays at the proxy", async () => {
    const open = (id: string) => upgrade(`${urls![id]}/api/events`, { ...basic(passwords![id]), origin: urls![id] });
    const [[status, ofMailpit], [, echo]] = [await open("mailpit-ui"), await open("team.notes")];
    echo!.write("ping");
    expect([status, String(await once(echo!, "data"))]).toEqual([101, "ping"]);
    [ofMailpit, echo].forEach((socket) => socket!.destroy());

    // More than the proxy's memory.
    const body = randomBytes(200 * 2 ** 20);
    const answer = await (await notes({ method: "PUT", body })).json();
    expect(answer).toEqual({ writes: 2, sha256: createHash("sha256").update(body).digest("hex") });
  });

  test("a pod in another namespace needs no password", async () => {
    const ask = 'fetch("http://mailpit.mail/api/v1/messages").then(({ status }) => console.log(`${status}`))';
    expect(await prod.kubectl("exec", "-n", "team", "deployment/notes", "--", "node", "-e", ask)).toBe("200");
  });

  test("allow_from shuts out a neighbour on every node, and `open` lifts a password", async () => {
    const operator = /src (\S+)/.exec((await execa("ip", ["route", "get", servers.spareAddress])).stdout)![1];
    const fromRouter = async (command: string) =>
      (await execa("ip", ["netns", "exec", servers.router, "sh", "-c", command], { reject: false })).exitCode === 0;
    const hosts = [...Object.values(servers.addresses), servers.spareAddress];
    const ids = ["portal-ui", "team.notes", "mailpit-ui"];
    const pages = hosts.flatMap((host) => ids.map((id) => `curl -fs -m 9 -u admin:${passwords![id]} ${at(host, id)}`));
    const asks = [...pages, `${mailCommand("neighbour")} -u admin:${passwords!["mailpit-smtp"]}`];
    expect(await Promise.all(asks.map(fromRouter))).not.toContain(false);

    declare({ exposition: { allow_from: [operator], open: ["team.notes"] } });
    await up(prod);
    await soon(async () => expect(await Promise.all(asks.map(fromRouter))).not.toContain(true), 20);
    for (const command of asks) await soon(() => execa("sh", ["-c", command]), 20);
    expect((await notes({}, {})).status).toBe(200);
    expect((await fetch(urls!["mailpit-ui"]!)).status).toBe(401);
    await expectSettled();
  });

  test("on host ports, the password and the address hold as well", async () => {
    declare({ exposition: { mode: "hostport" } });
    await up(prod);
    ({ urls } = await accessOf(prod));
    expect(portsOf(urls!)).toEqual(expect.arrayContaining([8080, 8025, 1025]));
    expect((await fetch(urls!["mailpit-ui"]!)).status).toBe(401);
    expect(await inbox()).toContain("operator");
    expect((await fetch(urls!["portal-ui"]!)).status).toBe(200);
    expect(await servers.openOutside(portsOf(urls!))).toEqual([]);
  });

  test("a UI that does not answer behind its proxy fails the gate", async () => {
    await prod.kubectl("patch", "service", "nestor-notes", "-n", "team", "-p", '{"spec":{"selector":{"app":"none"}}}');
    await soon(async () => expect((await fetch(`${urls!["team.notes"]}/.nestor/probe`)).status).toBe(502));
    expect((await exits(3, prod.nestor("preview", "--detailed-exitcode"))).stdout).toContain("answers 502");
  });
});
