// A complete bundle and its server, as their clients see them.
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(180_000);

const site = { mirror: "http://192.0.2.5:8080" };
const project = createProject({
  topologies: {
    site: topologyText({ site, kubernetes: { version: "1.34.3" }, network: { cni: "bridge" }, layers: [] }),
    strict: topologyText({
      target_kind: "prod",
      site,
      kubernetes: { version: "1.34.99" },
      network: { cni: "bridge" },
      layers: [],
    }),
    unheard: topologyText({ site, kubernetes: { version: "1.34.99" }, network: { cni: "bridge" }, layers: [] }),
  },
});
const digestOf = (content: ArrayBuffer) => `sha256:${createHash("sha256").update(Buffer.from(content)).digest("hex")}`;

async function whileServed(folder: string, work: (url: string) => Promise<void>) {
  const server = project.nestor(["mirror", "serve", folder, "--listen", "127.0.0.1:0"]);
  try {
    const [line] = await once(server.stdout!, "data");
    await work(/http:\S+\d/.exec(String(line))![0]);
  } finally {
    server.kill();
  }
  return (await server).all;
}

afterAll(project.remove);

test("a bundle holds packages and the cluster's images, and serves them by tag and by digest, read-only", async () => {
  const { images } = JSON.parse(
    (await succeeds(project.nestor(["artifact", "bundle", "usb", "-s", "site", "--json"]))).stdout,
  );
  expect(images).toEqual(
    expect.arrayContaining(["registry.k8s.io/kube-apiserver:v1.34.3", "registry.k8s.io/etcd:3.6.5-0"]),
  );
  expect(
    fs.readdirSync(path.join(project.root, "usb"), { recursive: true }).filter((name) => /[:%]/.test(`${name}`)),
  ).toEqual([]);

  await whileServed("usb", async (url) => {
    const packages = await (await fetch(`${url}/apt/kubernetes/core:/stable:/v1.34/deb/Packages`)).text();
    expect(packages).toMatch(/Package: kubelet\n(.+\n)*Version: 1.34.3-1.1/);
    const byTag = await fetch(`${url}/v2/pause/manifests/3.10.1?ns=registry.k8s.io`);
    const digest = byTag.headers.get("docker-content-digest");
    const manifest = await (await fetch(`${url}/v2/pause/manifests/${digest}`)).arrayBuffer();
    expect(digestOf(manifest)).toBe(digest);
    const [layer] = JSON.parse(Buffer.from(manifest).toString()).layers;
    expect(digestOf(await (await fetch(`${url}/v2/pause/blobs/${layer.digest}`)).arrayBuffer())).toBe(layer.digest);

    const statusOf = async (target: string, method = "GET") => (await fetch(url + target, { method })).status;
    expect(await statusOf("/v2/pause/manifests/3.10.1?ns=quay.io")).toBe(404);
    expect(await statusOf("/v2/pause/manifests/3.10.1", "PUT")).toBe(405);
    expect(await statusOf("/..%2fpackage.json")).toBe(403);
    const taken = await exits(1, project.nestor(["mirror", "serve", "usb", "--listen", new URL(url).host]));
    expect(taken.stderr).toContain("--listen");
  });
  await succeeds(project.nestor(["artifact", "unbundle", "usb"]));
});

test("a damaged bundle is not served", async () => {
  fs.appendFileSync(path.join(project.root, "usb/apt/docker/gpg"), "x");
  expect((await exits(1, project.nestor(["mirror", "serve", "usb"]))).stderr).toContain(
    "usb/apt/docker/gpg is damaged",
  );
});

test("a bundle of format 1 is served, with word of what it lacks", async () => {
  project.write("old/bundle.json", JSON.stringify({ format: 1, sources: [], images: [], holdsImages: false }));
  const said = await whileServed("old", async (url) =>
    expect(await (await fetch(url)).json()).toMatchObject({ format: 1 }),
  );
  expect(said).toContain("holds no packages");
});

test("a bundle for production takes no stand-in", async () => {
  const { stderr } = await exits(1, project.nestor(["artifact", "bundle", "strict/usb", "-s", "strict"]));
  expect(stderr).toMatch(/does not answer, and this stack accepts no stand-in.*site.stand_ins/);
  expect(fs.readdirSync(path.join(project.root, "strict"))).toEqual([]);
});

test("a release that can't be had leaves no bundle", async () => {
  const { stderr } = await exits(1, project.nestor(["artifact", "bundle", "none/usb", "-s", "unheard"]));
  expect(stderr).toContain("Cannot get Kubernetes 1.34.99");
  expect(fs.readdirSync(path.join(project.root, "none"))).toEqual([]);
});
