// One bare host with no mirror: it asks the upstreams by their own names, through a proxy, and has a login to give.
// Each case starts from what the one before left.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { createCleartextMessage, generateKey, readCleartextMessage, reformatKey, sign } from "openpgp";
import { verifyRestore } from "../support/day-two";
import { checkPolicies } from "../support/policies";
import { exits, succeeds } from "../support/project";
import { BUNDLE, SERVICES, startSite, VERSION, type TestSite } from "../support/site";
import { AUTHORITY, LOGIN, PROXY, startProxy } from "../support/site-proxy";

jest.setTimeout(600_000);

const KUBERNETES = "apt/kubernetes/v1.34/deb";
const UPSTREAM = "https://pkgs.k8s.io/core:/stable:/v1.34/deb";
const DAY = 86_400_000;
let site: TestSite;

const inBundle = (file: string) => path.join(site.project.root, BUNDLE, file);
const read = (file: string) => fs.readFileSync(inBundle(file), "utf8");

function declare(changes: object = {}, rest: object = {}) {
  const registries = { "docker.io": { username: LOGIN.username, password_file: "password" } };
  const settings = { proxy: PROXY, ca_file: AUTHORITY, registries, ...changes };
  site.declare({ machines: { supply: "bundle" }, layers: [], site: settings, ...rest });
}

/** Gives the error of an `up` that has left the host with nothing of Kubernetes. */
async function refusal() {
  const { stderr } = await exits(1, site.prod.nestor("up", "--yes"));
  const traces = "ls -d /etc/containerd /etc/kubernetes /usr/bin/kube* /usr/sbin/iptables; grep cluster-api /etc/hosts";
  expect(await site.shell("srv1", `(set +e; ${traces}; dpkg --audit) 2>/dev/null`)).toBe("");
  expect(stderr).not.toMatch(/\n\s+at |Traceback/);
  expect(stderr).not.toContain("s3cret");
  return stderr;
}

async function refusalWith(files: Record<string, string>) {
  const before = Object.keys(files).map((file) => [inBundle(file), fs.readFileSync(inBundle(file))] as const);
  for (const [file, text] of Object.entries(files)) fs.writeFileSync(inBundle(file), text);
  return refusal().finally(() => before.forEach(([file, content]) => fs.writeFileSync(file, content)));
}

beforeAll(async () => {
  site = await startSite(1);
  site.declare({ machines: { supply: "bundle" }, layers: [] });
  await site.makeBundle();
  await startProxy(site);
  site.project.write("password", `\uFEFF${LOGIN.password}\r\n`);
  await site.leaveOriginalSources("srv1");
  // What stands for Debian and for the others is signed by the bundle's key.
  for (const file of ["trusted.gpg.d/bundle.asc", "keyrings/docker.asc", "keyrings/kubernetes.asc"]) {
    await site.write("srv1", `/etc/apt/${file}`, read("apt/debian/gpg"));
  }
});

afterAll(() => site?.stop());

test("a dead proxy", async () => {
  declare({ proxy: `http://${SERVICES}:3129` });
  expect(await refusal()).toMatch(/through the proxy http:\/\/192.168.77.1:3129[^]*Check that site.proxy runs/);
});

test("an authority that the node does not know", async () => {
  declare({ ca_file: undefined });
  expect(await refusal()).toMatch(/https:\/\/registry-1.docker.io[^]*site.ca_file/);
});

test("a refused login, and none", async () => {
  declare({ registries: { "docker.io": { username: "you", password_file: "password" } } });
  expect(await refusal()).toMatch(/https:\/\/registry-1.docker.io.*refuses the login[^]*Fix username/);
  declare({ registries: undefined });
  expect(await refusal()).toMatch(/kube-router.*asks for a login[^]*Give it username/);
});

test("a release that the registry lacks", async () => {
  declare({}, { kubernetes: { version: "1.34.1" } });
  expect(await refusal()).toMatch(/kube-apiserver:v1.34.1 from https:\/\/registry.k8s.io[^]*The source lacks it/);
});

test("a bad signature", async () => {
  declare();
  const file = `${KUBERNETES}/InRelease`;
  const error = await refusalWith({ [file]: read(file).replace("Architectures:", "Origin: x\nArchitectures:") });
  expect(error).toMatch(new RegExp(`${UPSTREAM}[^]*Its signature does not match`));
});

/** As Kubernetes does: it extends its key's life and signs on, and an old minor keeps the old copy of that key. */
async function outliveKey() {
  const old = { userIDs: [{ name: "old" }], date: new Date(Date.now() - 10 * DAY), format: "object" } as const;
  const { privateKey, publicKey } = await generateKey({ ...old, type: "rsa", rsaBits: 2048, subkeys: [] });
  const expired = (await reformatKey({ ...old, privateKey, keyExpirationTime: DAY / 1000 })).publicKey.armor();
  const text = (await readCleartextMessage({ cleartextMessage: read(`${KUBERNETES}/InRelease`) })).getText();
  const message = await createCleartextMessage({ text });
  const signed = await sign({ message, signingKeys: privateKey, date: new Date(Date.now() - DAY) });
  fs.writeFileSync(inBundle(`${KUBERNETES}/InRelease`), signed);
  fs.writeFileSync(inBundle(`${KUBERNETES}/Release.key`), expired);
  return publicKey.armor();
}

test("an expired key", async () => {
  const extended = await outliveKey();
  expect(await refusal()).toMatch(new RegExp(`${UPSTREAM}[^]*Its signing key has expired`));
  // From here on, a later minor has the extended one.
  site.project.write(`${BUNDLE}/apt/kubernetes/v1.35/deb/Release.key`, extended);
  // And the newest has another key altogether, which signs nothing of this minor.
  const { publicKey } = await generateKey({ userIDs: [{ name: "next" }], type: "rsa", rsaBits: 2048, subkeys: [] });
  site.project.write(`${BUNDLE}/apt/kubernetes/v1.36/deb/Release.key`, publicKey);
});

test("a package that is damaged, or missing", async () => {
  const kubelet = fs.readdirSync(inBundle(`${KUBERNETES}/pool`)).find((name) => name.startsWith("kubelet"));
  const file = `${KUBERNETES}/pool/${kubelet}`;
  expect(await refusalWith({ [file]: "short" })).toMatch(new RegExp(`${UPSTREAM}[^]*not what was signed`));
  fs.renameSync(inBundle(file), inBundle("aside"));
  const error = await refusal().finally(() => fs.renameSync(inBundle("aside"), inBundle(file)));
  expect(error).toMatch(new RegExp(`${UPSTREAM}[^]*kubelet_[^]*The source lacks it`));
});

test("it mounts with the key of a later minor, and fixes an apt that had one source under two keys", async () => {
  const twice = "sed s#keyrings/#keyrings/nestor-# docker.sources >nestor-docker.sources";
  await site.shell("srv1", `cd /etc/apt/sources.list.d; ${twice}`);
  await expect(site.shell("srv1", "apt-get check")).rejects.toThrow("Conflicting values set for option Signed-By");

  await succeeds(site.prod.nestor("up", "--yes"));
  expect(await site.prod.readyNodes()).toEqual(["srv1"]);
  await site.write("srv1", "/etc/apt/keyrings/kubernetes.asc", read("apt/kubernetes/v1.35/deb/Release.key"));
  await site.shell("srv1", "apt-get update --error-on=any --allow-releaseinfo-change");
  const logs = await execa("grep", ["-rlE", `s3cret|${btoa("me:s3cret")}`, ".nestor"], {
    cwd: site.project.root,
    reject: false,
  });
  expect(logs.stdout).toBe("");
});

test("the bridge enforces policies, with an image pulled under the login", () =>
  checkPolicies(site.prod, "srv1", "srv1"));

test("a change of site reaches the member, and restarts no pod", async () => {
  const pods = () => site.prod.kubectl("get", "pods", "-n", "kube-system", "-o", "jsonpath={..containerID}");
  const before = await pods();
  declare({ no_proxy: ["files.site.test"] });
  await succeeds(site.prod.nestor("up", "--yes"));
  expect(await site.shell("srv1", "cat /proc/$(pidof containerd)/environ")).toMatch(/NO_PROXY=[^\0]*,files.site.test/);
  expect(await pods()).toBe(before);
  await succeeds(site.prod.nestor("preview", "--detailed-exitcode"));
});

test("a backup and a restore need none of the site's files", async () => {
  fs.rmSync(path.join(site.project.root, "password"));
  await verifyRestore(site.prod);
});

test("where the upstreams answer, a mirror is filled from them and nothing is compiled", async () => {
  const { project, hosts } = site;
  const authority = path.join(project.root, AUTHORITY);
  project.write("apt.conf", `Acquire::https::CAInfo "${authority}";`);
  const env = {
    ...{ ...project.env, XDG_CACHE_HOME: path.join(project.home, "cache"), https_proxy: PROXY, no_proxy: "" },
    ...{ SSL_CERT_FILE: authority, CURL_CA_BUNDLE: authority, APT_CONFIG: path.join(project.root, "apt.conf") },
  };
  const script = `const { dockerRepository, kubernetesRepositories } = require("./adapters/upstream/mirror/packages");
    const { imagePiece, kubeadmImages } = require("./adapters/upstream/mirror/images");
    const how = { progress: console.error };
    const images = kubeadmImages("${VERSION}", how).then((all) => Promise.all(all.map((one) => imagePiece(one, how))));
    Promise.all([dockerRepository(how), kubernetesRepositories(["${VERSION}"], how), images])
      .then((pieces) => console.log(JSON.stringify(pieces.flat())));`;
  const node = [
    process.execPath,
    "-r",
    "./tools/typescript-loader.cjs",
    "-r",
    "./components/catalogue.ts",
    "-e",
    script,
  ];
  const { stdout } = await execa("ip", ["netns", "exec", hosts.router, ...node], { cwd: project.root, env });
  const pieces: { place: string; folder: string; assembled: string[] }[] = JSON.parse(stdout);
  expect(pieces).toHaveLength(9);
  for (const { place, folder, assembled } of pieces) {
    const below = place.startsWith("apt") ? "pool" : "";
    const listed = (parent: string) => fs.readdirSync(path.join(parent, below)).filter((name) => name !== ".complete");
    expect([assembled, listed(folder)]).toEqual([[], listed(inBundle(place))]);
  }
});
