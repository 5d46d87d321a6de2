import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../system/project";
import { httpContent } from "../system/http-get";
import { attempt, run } from "../system/process";
import { messageOf } from "../../model/common/errors";
import { dependencies } from "../../package.json";
import { buildOnce, folderOf, isBuilt, type CacheEntry, type Progress } from "./cache";
import { findOnPath, isExecutable } from "./search-path";
import { BUILT, offline, requireStandInsAllowed, STAND_IN } from "./stand-ins";
import type { Installation, Tool } from "./catalogue";

interface Program {
  readonly file: string;
  readonly origin: string;
}

// A test holds them equal to those of package.json and of offline/go-modules/.
export const PULUMI_VERSION = "3.248.0";
export const KUBERNETES_PROVIDER_VERSION = "4.25.0";

const LANGUAGE_HOST = "pulumi-language-nodejs";
const COMMAND_VERSION = dependencies["@pulumi/command"];
const WRAPPER = path.join(packageRoot, "adapters/toolchain/pulumi-wrapper");
const PROVIDER_WRAPPER = path.join(packageRoot, "adapters/toolchain/provider-wrapper");
const OFFICIAL = "official release";

let installer: Promise<Buffer | undefined> | undefined;

/** One short try tells whether releases can be had, since the installers themselves retry for minutes. */
function installScript(progress: Progress): Promise<Buffer | undefined> {
  return (installer ??= httpContent("https://get.pulumi.com/install.sh").catch((error: unknown) => {
    progress(`pulumi: get.pulumi.com was not read: ${messageOf(error)}`);
    return undefined;
  }));
}

/** The folder of an official release, if it can be had. */
async function release(
  entry: CacheEntry,
  progress: Progress,
  download: (folder: string, script: Buffer) => Promise<unknown>,
): Promise<string | undefined> {
  if (isBuilt(entry)) return folderOf(entry);
  const script = await installScript(progress);
  if (!script) return undefined;
  progress(`${entry.name}: downloading`);
  return buildOnce(entry, progress, async (folder) => void (await download(folder, script))).catch((error: unknown) => {
    progress(`${entry.name}: the download failed: ${messageOf(error)}`);
    return undefined;
  });
}

async function usersOwn(): Promise<Program | undefined> {
  const found = findOnPath("pulumi");
  const file = found && fs.realpathSync(found);
  if (!file || !isExecutable(path.join(path.dirname(file), LANGUAGE_HOST))) return undefined;
  const { coerce, gte } = await import("semver");
  const version = coerce((await attempt(file, ["version"], { env: { PULUMI_SKIP_UPDATE_CHECK: "true" } })).stdout);
  return version && gte(version, PULUMI_VERSION) ? { file, origin: `${version.version}, found on PATH` } : undefined;
}

async function officialEngine(progress: Progress): Promise<Program | undefined> {
  const own = await usersOwn();
  if (own) return own;
  const folder = await release({ name: "pulumi-release", pins: PULUMI_VERSION }, progress, async (root, script) => {
    // The SDK's own installer would fetch this script without the proxy.
    const file = path.join(root, "install.sh");
    fs.writeFileSync(file, script);
    await run("sh", [file, "--no-edit-path", "--install-root", root, "--version", PULUMI_VERSION]);
  });
  return folder ? { file: path.join(folder, "bin", "pulumi"), origin: `${PULUMI_VERSION}, ${OFFICIAL}` } : undefined;
}

async function officialProvider(name: string, version: string, progress: Progress): Promise<Program | undefined> {
  const engine = await officialEngine(progress);
  if (!engine) return undefined;
  const home = await release({ name: `${name}-provider-release`, pins: version }, progress, (cwd) =>
    run(engine.file, ["plugin", "install", "resource", name, version], { cwd, env: { PULUMI_HOME: cwd } }),
  );
  return home ? { file: path.join(home, pluginPlace("resource", name, version)), origin: OFFICIAL } : undefined;
}

function pluginPlace(kind: string, name: string, version: string): string {
  return `plugins/${kind}-${name}-v${version}/pulumi-${kind}-${name}`;
}

function plugin(kind: string, name: string, version: string, { file, origin }: Program): Installation {
  const links = { [`pulumi/${pluginPlace(kind, name, version)}`]: file, [`bin/pulumi-${kind}-${name}`]: file };
  return { origin: `${version}, ${origin}`, links };
}

async function standIn(program: string, progress: Progress): Promise<Program> {
  requireStandInsAllowed(program);
  progress(`${program}: using ${STAND_IN}`);
  return { file: (await offline()).standInPlugin(program), origin: STAND_IN };
}

async function built(program: "pulumi" | "kubernetes-provider", progress: Progress): Promise<string> {
  requireStandInsAllowed(program);
  return (await offline()).goProgram(program, progress);
}

export const engine: Tool = {
  pins: () => [PULUMI_VERSION, fs.readFileSync(WRAPPER, "utf8")],
  async obtain(progress) {
    const { file, origin } = (await officialEngine(progress)) ?? {
      file: await built("pulumi", progress),
      origin: `${PULUMI_VERSION}, ${BUILT}`,
    };
    return { origin, links: { "pulumi/bin/pulumi": file }, copies: { "bin/pulumi": WRAPPER } };
  },
};

export const languageHost: Tool = {
  pins: () => PULUMI_VERSION,
  async obtain(progress) {
    const official = await officialEngine(progress);
    if (!official) return plugin("language", "nodejs", PULUMI_VERSION, await standIn(LANGUAGE_HOST, progress));
    const file = path.join(path.dirname(official.file), LANGUAGE_HOST);
    const retired = [`pulumi/${path.dirname(pluginPlace("language", "nodejs", PULUMI_VERSION))}`];
    return { origin: official.origin, links: { [`bin/${LANGUAGE_HOST}`]: file }, retired };
  },
};

export const commandProvider: Tool = {
  pins: () => COMMAND_VERSION,
  async obtain(progress) {
    const official = await officialProvider("command", COMMAND_VERSION, progress);
    return plugin(
      "resource",
      "command",
      COMMAND_VERSION,
      official ?? (await standIn("pulumi-resource-command", progress)),
    );
  },
};

export const kubernetesProvider: Tool = {
  pins: () => [KUBERNETES_PROVIDER_VERSION, fs.readFileSync(PROVIDER_WRAPPER, "utf8")],
  async obtain(progress) {
    const program = (await officialProvider("kubernetes", KUBERNETES_PROVIDER_VERSION, progress)) ?? {
      file: await built("kubernetes-provider", progress),
      origin: BUILT,
    };
    const place = `pulumi/${pluginPlace("resource", "kubernetes", KUBERNETES_PROVIDER_VERSION)}`;
    const { origin, links } = plugin("resource", "kubernetes", KUBERNETES_PROVIDER_VERSION, program);
    return { origin, links: { ...links, [`${place}.real`]: program.file }, copies: { [place]: PROVIDER_WRAPPER } };
  },
};
