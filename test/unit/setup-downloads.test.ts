// Set-up and `audit digests` behind a proxy. The downloads are scripts that the test wrote, under upstream's names.
import execa from "execa";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { findOnPath } from "../../adapters/toolchain/search-path";
import { standInWarning } from "../../adapters/toolchain/stand-ins";
import { startProxy } from "../support/proxy";
import { topologyText } from "../support/topology";

const LOADER = path.join(packageRoot, "tools/typescript-loader.cjs");
const ARCH = process.arch === "x64" ? "amd64" : process.arch;
const KUBECTL = `https://dl.k8s.io/release/v1.34.3/bin/${process.platform}/${ARCH}/kubectl`;
const HELM = `https://get.helm.sh/helm-v3.19.0-${process.platform}-${ARCH}.tar.gz`;
let folder: string;
let proxy: Awaited<ReturnType<typeof startProxy>>;

const at = (file: string) => path.join(folder, file);
const script = (text: string) => `#!/bin/sh\n${text}\n`;
const sha256 = (content: string | Buffer) => createHash("sha256").update(content).digest("hex");
const outputOf = async (tool: string) => (await execa(at(`.tools/bin/${tool}`))).stdout;

function write(file: string, text: string) {
  fs.mkdirSync(path.dirname(at(file)), { recursive: true });
  fs.writeFileSync(at(file), text, { mode: 0o755 });
}

function node(...args: string[]) {
  const env = { ...proxy.env, HOME: folder, PATH: at("bin"), XDG_CACHE_HOME: at("cache") };
  return execa(process.execPath, ["-r", LOADER, ...args], { cwd: folder, env, reject: false });
}

const setUp = (...names: string[]) => node(path.join(packageRoot, "tools/setup/main.ts"), ...names);
const nestor = (...args: string[]) => node(path.join(packageRoot, "cli/main.ts"), ...args);

beforeEach(async () => {
  folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "nestor-downloads-")));
  write("Pulumi.yaml", "");
  write("topologies/site.yaml", topologyText({ machines: { driver: "existing" } }));
  write("bin/micromamba", script("echo nothing provides it >&2; exit 1"));
  for (const name of ["curl", "sh", "tar", "gzip", "mkdir", "chmod"])
    fs.symlinkSync(findOnPath(name)!, at(`bin/${name}`));
  proxy = await startProxy(folder, ["dl.k8s.io", "get.helm.sh", "get.pulumi.com"]);
});

afterEach(() => {
  proxy.stop();
  fs.rmSync(folder, { recursive: true });
});

describe("where conda-forge lacks a tool", () => {
  test("a fitting one on PATH is taken", async () => {
    write("bin/kubectl", script("echo Client Version: v1.33.2"));
    write("bin/helm", script("echo v3.20.1+g1234"));
    expect(await setUp("kubectl", "helm")).toMatchObject({ exitCode: 0 });
    for (const tool of ["kubectl", "helm"]) expect(fs.realpathSync(at(`.tools/bin/${tool}`))).toBe(at(`bin/${tool}`));
    expect(proxy.asked).toEqual([]);
  });

  test("one that does not fit gives way to its makers' download", async () => {
    write("bin/kubectl", script("echo Client Version: v1.28.0"));
    write("bin/helm", script("echo v4.0.0"));
    const member = `${process.platform}-${ARCH}/helm`;
    write(member, script("echo their helm"));
    const archive = (
      await execa("tar", ["-czf", "-", member], { cwd: folder, encoding: null, stripFinalNewline: false })
    ).stdout;
    const kubectl = script("echo their kubectl");
    proxy.pages.set(KUBECTL, kubectl).set(`${KUBECTL}.sha256`, sha256(kubectl));
    proxy.pages.set(HELM, archive).set(`${HELM}.sha256sum`, `${sha256(archive)}  ${path.basename(HELM)}\n`);
    expect(await setUp("kubectl", "helm")).toMatchObject({ exitCode: 0 });
    expect([await outputOf("kubectl"), await outputOf("helm")]).toEqual(["their kubectl", "their helm"]);
  });

  test("a download that differs from its checksum is refused, with each cause and the remedy", async () => {
    proxy.pages.set(KUBECTL, "<html>Blocked</html>").set(`${KUBECTL}.sha256`, sha256("kubectl"));
    expect(await setUp("kubectl")).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/1.33 - 1.35 on PATH.*\n.*published SHA-256\n.*nothing provides it$/),
    });
    expect(fs.existsSync(at(".tools/bin/kubectl"))).toBe(false);
  });

  test("a missing Lima is named, with where to get it", async () => {
    expect(await setUp("lima")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("lima-vm.io") });
  });
});

describe("the stand-ins", () => {
  const HOST = ".tools/bin/pulumi-language-nodejs";
  const publish = () =>
    proxy.pages.set(
      "https://get.pulumi.com/install.sh",
      `mkdir "$3/bin"; cd "$3/bin"; printf '#!/bin/sh\\necho official %s' "$5" >pulumi-language-nodejs; chmod +x *`,
    );
  const asACommandDoes = () =>
    node(
      "-e",
      `require("${packageRoot}/adapters/toolchain").ensureTools(["language-host"], { root: ".", progress() {} })`,
    );

  beforeEach(async () => {
    expect((await setUp("language-host")).stderr).toMatch(/install.sh answers 404\n.*stand-in/);
  });

  test("give way to the release at the next set-up", async () => {
    publish();
    await setUp("language-host");
    expect(await outputOf("pulumi-language-nodejs")).toBe("official 3.248.0");
    expect(fs.readdirSync(at(".tools/pulumi/plugins"))).toEqual([]);
    expect(standInWarning(folder)).toBeUndefined();
  });

  test("are kept by other commands for a day, and no longer", async () => {
    publish();
    await asACommandDoes();
    expect(fs.realpathSync(at(HOST))).toContain("stand-ins");
    const receipt = at(".tools/receipts/language-host.json");
    const made = JSON.parse(fs.readFileSync(receipt, "utf8"));
    fs.writeFileSync(receipt, JSON.stringify({ ...made, madeAt: made.madeAt - 25 * 3600_000 }));
    await asACommandDoes();
    expect(await outputOf("pulumi-language-nodejs")).toBe("official 3.248.0");
  });

  test("are reported by doctor for production alone", async () => {
    const reported = async (stack: string) =>
      JSON.parse((await nestor("doctor", "-s", stack, "--json")).stdout).checks.find(({ id }) => id === "stand-ins");
    fs.renameSync(at("topologies/site.yaml"), at("topologies/site.example.yaml"));
    write("topologies/lab.yaml", topologyText());
    expect(await reported("site")).toMatchObject({ status: "skip", detail: expect.stringContaining("PRODUCTION") });
    expect(await reported("lab")).toBeUndefined();
  });
});

test("audit digests reaches a registry and its token service through the proxy", async () => {
  const manifests = ["amd64", "arm64"].map((architecture) => ({ platform: { os: "linux", architecture } }));
  const index = JSON.stringify({ mediaType: "application/vnd.oci.image.index.v1+json", manifests });
  proxy.stop();
  proxy = await startProxy(folder, ["registry.test", "auth.test"], ({ url, headers }, response) => {
    if (headers.host === "auth.test") response.end('{"token":"pass"}');
    else if (headers.authorization !== "Bearer pass")
      response.writeHead(401, { "www-authenticate": 'Bearer realm="https://auth.test/token"' }).end();
    else if (url === "/moved") response.end(index);
    else response.writeHead(307, { location: "/moved" }).end();
  });
  const audit = async () =>
    JSON.parse((await nestor("audit", "digests", "--json", `registry.test/app@sha256:${sha256(index)}`)).stdout).checks;
  expect(await audit()).toMatchObject([{ status: "ok" }]);
  proxy.stop();
  expect(await audit()).toMatchObject([{ status: "skip", detail: expect.stringContaining("127.0.0.1") }]);
});
