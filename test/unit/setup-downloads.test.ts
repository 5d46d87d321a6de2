// Set-up and `audit digests` behind a proxy. The downloads are scripts that the test wrote, under upstream's names.
import execa from "execa";
import { createHash } from "node:crypto";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { cacheRoot, packageRoot } from "../../adapters/system/project";
import { findOnPath } from "../../adapters/toolchain/search-path";
import { standInWarning } from "../../adapters/toolchain/stand-ins";
import { startProxy } from "../support/proxy";
import { topologyText } from "../support/topology";

const LOADER = path.join(packageRoot, "tools/typescript-loader.cjs");
const ARCH = process.arch === "x64" ? "amd64" : process.arch;
const KUBECTL = `https://dl.k8s.io/release/v1.34.3/bin/${process.platform}/${ARCH}/kubectl`;
const HELM = `https://get.helm.sh/helm-v3.19.0-${process.platform}-${ARCH}.tar.gz`;
let folder: string;
let extraEnv: NodeJS.ProcessEnv;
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
  const env = { ...proxy.env, ...extraEnv, HOME: folder, PATH: at("bin"), XDG_CACHE_HOME: at("cache") };
  return execa(process.execPath, ["-r", LOADER, ...args], { cwd: folder, env, reject: false });
}

const setUp = (...names: string[]) => node(path.join(packageRoot, "tools/setup/main.ts"), ...names);
const nestor = (...args: string[]) => node(path.join(packageRoot, "cli/main.ts"), ...args);

beforeEach(async () => {
  extraEnv = { NESTOR_NO_STAND_INS: undefined };
  folder = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "nestor-downloads-")));
  write("Pulumi.yaml", "");
  // Compiled code is all that the cache shares.
  for (const made of [at("cache/nestor"), `${cacheRoot()}/compiled`]) fs.mkdirSync(made, { recursive: true });
  fs.symlinkSync(`${cacheRoot()}/compiled`, at("cache/nestor/compiled"));
  write("topologies/site.yaml", topologyText({ machines: { driver: "existing" } }));
  write("bin/micromamba", script("echo nothing provides it >&2; exit 1"));
  for (const name of ["curl", "sh", "tar", "gzip", "mkdir", "chmod"])
    fs.symlinkSync(findOnPath(name)!, at(`bin/${name}`));
  proxy = await startProxy(folder, ["dl.k8s.io", "get.helm.sh", "get.pulumi.com", "github.com"]);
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

describe("Lima", () => {
  const LIMA = "https://github.com/lima-vm/lima/releases/download/v2.0.3";

  function pretend(platform: string, arch: string) {
    const esbuild = require.resolve(`@esbuild/${process.platform}-${process.arch}/bin/esbuild`);
    const values = JSON.stringify({ platform: { value: platform }, arch: { value: arch } });
    write("machine.cjs", `Object.defineProperties(process, ${values})`);
    Object.assign(extraEnv, { NODE_OPTIONS: `-r ${at("machine.cjs")}`, ESBUILD_BINARY_PATH: esbuild });
  }

  async function publish(machine: string) {
    write("release/bin/limactl", script("echo lima 2.0.3"));
    write("release/share/lima/templates/default.yaml", "");
    await execa("tar", ["-C", at("release"), "-czf", at("lima.tgz"), "./"]);
    const [name, archive] = [`lima-2.0.3-${machine}.tar.gz`, fs.readFileSync(at("lima.tgz"))];
    const sums = `${sha256("")}  lima-2.0.3-go-mod-vendor.tar.gz\n${sha256(archive)}  ${name}\n`;
    proxy.pages.set(`${LIMA}/${name}`, archive).set(`${LIMA}/SHA256SUMS`, sums);
  }

  const check = () =>
    node(
      "-e",
      `require("${packageRoot}/components/catalogue");
       const stack = require("${packageRoot}/adapters/stack").openStack("lab", process.cwd());
       require("${packageRoot}/adapters/machines/lima/prerequisites").requireLimaHost(stack, "0123abcd")
         .catch((error) => console.log(error.message))`,
    );

  test.each([
    ["darwin", "arm64", "Darwin-arm64"],
    ["darwin", "x64", "Darwin-x86_64"],
    ["linux", "arm64", "Linux-aarch64"],
  ])("on %s %s is its own release, with its templates", async (platform, arch, machine) => {
    pretend(platform, arch);
    await publish(machine);
    expect(await setUp("lima")).toMatchObject({ exitCode: 0 });
    expect(await outputOf("limactl")).toBe("lima 2.0.3");
    expect(fs.readdirSync(path.join(fs.realpathSync(at(".tools/bin/limactl")), "../../share"))).toEqual(["lima"]);
  });

  test("is refused where it differs from SHA256SUMS", async () => {
    pretend("darwin", "arm64");
    await publish("Darwin-arm64");
    proxy.pages.set(`${LIMA}/lima-2.0.3-Darwin-arm64.tar.gz`, "other");
    expect(await setUp("lima")).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("published SHA-256") });
  });

  test("from conda-forge gives way to the release on a Mac, and that to one that appears on PATH", async () => {
    write("conda's", script("echo conda"));
    const install = `until [ "$1" = --prefix ]; do shift; done; mkdir -p "$2/bin"; /bin/cp "${at("conda's")}" "$2/bin/limactl"`;
    write("bin/micromamba", script(install));
    pretend("linux", "x64");
    await setUp("lima");
    expect(await outputOf("limactl")).toBe("conda");
    pretend("darwin", "arm64");
    await publish("Darwin-arm64");
    await setUp("lima");
    expect(await outputOf("limactl")).toBe("lima 2.0.3");
    write("bin/limactl", script("echo mine"));
    await setUp("lima");
    expect(await outputOf("limactl")).toBe("mine");
  });

  test("must be set up, and on a Mac have the entitlement, before a VM is created", async () => {
    pretend("darwin", "arm64");
    extraEnv.LIMA_HOME = "/nowhere";
    write("topologies/lab.yaml", topologyText());
    expect((await check()).stdout).toContain("npm run setup -- lima");
    write("bin/limactl", script("echo limactl version 2.0.3"));
    await setUp("lima");
    write("bin/codesign", script("exit 0"));
    expect((await check()).stdout).toMatch(/bin\/limactl cannot start VMs.*brew install lima/);
    write("bin/codesign", script("echo '<key>com.apple.security.virtualization</key><true/>'"));
    expect(await check()).toMatchObject({ exitCode: 0, stdout: "" });
  });
});

test("a tool whose file in the cache is cut short is downloaded again", async () => {
  const kubectl = script("echo their kubectl");
  proxy.pages.set(KUBECTL, kubectl).set(`${KUBECTL}.sha256`, sha256(kubectl));
  await setUp("kubectl");
  fs.truncateSync(fs.realpathSync(at(".tools/bin/kubectl")), 12);
  expect((await setUp("kubectl")).stderr).toContain("is damaged, and is made again");
  expect(await outputOf("kubectl")).toBe("their kubectl");
});

test.each([
  ["sources/download", `download("${KUBECTL}").then(String)`],
  [
    "mirror/pieces",
    `obtain({ what: "it", upstream: { url: "${KUBECTL}", entry: { name: "it" }, make: async () => {} } }, { progress() {} })
       .then(() => "found")`,
  ],
])("one timeout does not make %s give upstream up", async (module, call) => {
  proxy.pages.set(KUBECTL, "found");
  fs.renameSync(at("bin/curl"), at("bin/real-curl"));
  write("bin/curl", script(`[ -e "${at("tried")}" ] && exec real-curl "$@"; : >"${at("tried")}"; read -r _; exit 28`));
  const outcome = await node("-e", `require("${packageRoot}/adapters/upstream/${module}").${call}.then(console.log)`);
  expect(outcome).toMatchObject({ stdout: "found", stderr: "" });
});

test("NESTOR_NO_STAND_INS turns a fallback into a failure", async () => {
  extraEnv.NESTOR_NO_STAND_INS = "1";
  for (const tool of ["language-host", "kubernetes-provider"]) {
    expect(await setUp(tool)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("forbids a stand-in") });
  }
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
    expect(fs.realpathSync(at(HOST))).toContain("offline/plugins");
    const receipt = at(".tools/receipts/language-host.json");
    const made = JSON.parse(fs.readFileSync(receipt, "utf8"));
    fs.writeFileSync(receipt, JSON.stringify({ ...made, madeAt: made.madeAt - 25 * 3600_000 }));
    await asACommandDoes();
    expect(await outputOf("pulumi-language-nodejs")).toBe("official 3.248.0");
  });

  test("are linked again when their links lead nowhere", async () => {
    fs.rmSync(at(HOST));
    fs.symlinkSync(path.join(packageRoot, "tools/stand-ins/pulumi-language-nodejs"), at(HOST));
    await asACommandDoes();
    expect(fs.realpathSync(at(HOST))).toContain("offline/plugins");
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
