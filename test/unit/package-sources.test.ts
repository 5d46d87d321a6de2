import fs from "node:fs";
import path from "node:path";
import { X509Certificate } from "node:crypto";
import { rootCertificates } from "node:tls";
import { packageSourcesOf } from "../../adapters/ansible/package-sources";
import { mirrored } from "../../adapters/upstream/mirror/bundle";
import { sandboxWarnings } from "../../cli/commands/stack-validate";
import { nodeSources } from "../../model/cluster/package-sources";
import { goesDirect } from "../../model/cluster/package-sources/proxy";
import { image } from "../../model/upstream/images";
import { createBench } from "../support/bench";
import { viewOf } from "../support/cluster-view";
import { topologyOf } from "../support/topology";

const { settings } = viewOf({ running: ["cp1", "node1"] });
const sourcesFor = (site: object, passwords = {}) =>
  nodeSources(topologyOf({ site }).site, { authority: "", passwords }, settings);
const fileOf = (site: object, name: string) => sourcesFor(site).files.find((file) => file.path.includes(name));

test.each([
  "https://apt.example.org/k8s",
  "https://apt.example.org/k8s/core:/stable:/",
  "https://apt.example.org/k8s/core:/stable:/v1.33/deb/",
])("the repository %s follows the node's minor version", (kubernetes) => {
  expect(sourcesFor({ apt: { kubernetes } }).apt.sources.at(-1)!.url).toBe(
    "https://apt.example.org/k8s/core:/stable:/v{minor}/deb",
  );
});

test("nothing inside the cluster goes to the proxy, and apt goes the way that containerd does", () => {
  const site = { proxy: "http://proxy.example.org:3128", no_proxy: ["10.9.0.0/16"], mirror: "http://10.9.0.5:8080" };
  const direct = /NO_PROXY=(.*)"/.exec(fileOf(site, "nestor-proxy.conf")!.content)![1]!.split(",");
  const hosts = [
    "cluster-api",
    "registry:80",
    "192.0.2.11",
    "10.96.3.4",
    "10.244.0.9",
    "a.b.svc",
    "10.9.0.5",
    "quay.io",
  ];
  expect(hosts.filter((host) => !goesDirect(direct, `http://${host}/`))).toEqual(["quay.io"]);
  expect(sourcesFor(site).apt.configuration).toContain('Acquire::http::Proxy::10.9.0.5 "DIRECT";');
  expect(fileOf({}, "nestor-proxy.conf")).toMatchObject({ absent: true });
});

test("a login goes to its registry's mirror and to no other host", () => {
  const hub = { mirror: "https://harbor.example.org/v2/hub", username: "me", password_file: "f" };
  const { probes, logins } = sourcesFor(
    { mirror: "http://10.9.0.5", registries: { "docker.io": hub } },
    { "docker.io": "pw" },
  );
  const asks = probes.find(({ what }) => what.includes("kube-router"))!.asks;
  expect(asks.map(({ url, auth }) => [new URL(url).host, atob(auth)])).toEqual([
    ["harbor.example.org", "me:pw"],
    ["10.9.0.5", ""],
    ["registry-1.docker.io", ""],
  ]);
  expect(logins.map(({ host }) => host)).toEqual(["harbor.example.org"]);
});

describe("a site's files", () => {
  const registries = { "quay.io": { username: "me", password_file: "password" } };
  const bench = createBench({ site: { ca_file: "ca", registries } });
  const pem = `${rootCertificates[0]}\n`;
  const hashOf = async (ca: string | Buffer, password: string | Buffer) => {
    fs.writeFileSync(path.join(bench.root, "ca"), ca);
    fs.writeFileSync(path.join(bench.root, "password"), password);
    return (await packageSourcesOf(bench.stack, settings)).hash;
  };
  afterAll(bench.remove);

  test("give the same supply however they were saved, and another when they change", async () => {
    const clean = await hashOf(pem, "sécret");
    const utf16 = (text: string) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le");
    expect(await hashOf(utf16(pem), utf16("sécret\n"))).toBe(clean);
    expect(await hashOf(new X509Certificate(pem).raw, "sécret\r")).toBe(clean);
    expect(await hashOf(`Bag Attributes\n${pem}-----BEGIN PRIVATE KEY-----\nAA==\n`, "\uFEFFsécret\nnote")).toBe(clean);
    expect(await hashOf(pem, "other")).not.toBe(clean);
  });

  test("are named, with their key, when they are of no use", async () => {
    await expect(hashOf("<html>", "pw")).rejects.toThrow(/site.ca_file: .*ca: it holds no certificate/);
    await expect(hashOf(pem, "\n")).rejects.toThrow(/site.registries.quay.io.password_file: .*is empty/);
    await expect(hashOf(pem, Buffer.from("sécret", "latin1"))).rejects.toThrow("Save it as UTF-8");
  });

  test("are refused if a second certificate is cut short, wherever that is", async () => {
    const second = rootCertificates[1];
    for (const length of [3, 12, 27, 400, second.length - 1])
      await expect(hashOf(pem + second.slice(0, length), "pw")).rejects.toThrow("cut short");
    await expect(hashOf(pem + second.slice(100), "pw")).rejects.toThrow("cut short");
    const der = new X509Certificate(pem).raw;
    await expect(hashOf(Buffer.concat([der, der]), "pw")).rejects.toThrow("nor one certificate in DER");
  });
});

test.each([
  ["prod", undefined, true],
  ["prod", true, false],
  ["bench", undefined, false],
  ["bench", false, true],
])("through a mirror, a %s stack with stand_ins: %s keeps its digests: %s", (target_kind, stand_ins, kept) => {
  const topology = topologyOf({ target_kind, site: { mirror: "http://192.0.2.5", stand_ins } });
  // The bundle must hold the images under the names that the nodes will ask for.
  for (const one of [topology, mirrored(topology)]) expect(image(one, "registry").includes("@sha256:")).toBe(kept);
});

test("validation names the layers that a sandbox can't assemble", async () => {
  const warningsFor = (layers: string[]) => sandboxWarnings(topologyOf({ machines: { driver: "sandbox" }, layers }));
  expect(await warningsFor(["registry", "portal", "metrics-server"])).toEqual([]);
  expect(await warningsFor(["registry", "dashboard"])).toEqual([expect.stringMatching(/^dashboard: /)]);
});
