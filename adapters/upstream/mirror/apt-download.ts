// Downloads packages with this machine's apt, which checks their signatures, and leaves its own state alone.
import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import { DEBIAN_SUITE } from "../../../model/cluster/package-sources/packages";
import { attempt, describeFailure } from "../../system/process";
import { inScratchFolder } from "../../system/files";
import { installSystemPackages } from "../../toolchain/apt";
import type { Progress } from "../../toolchain/cache";
import { ARCHITECTURE } from "./pieces";

export const DEBIAN_URL = "http://deb.debian.org/debian";
const DEBIAN_KEYS = "/usr/share/keyrings/debian-archive-keyring.gpg";
/** Ubuntu does not install it by default. */
export const DEBIAN_KEYRING = { [DEBIAN_KEYS]: "debian-archive-keyring" };

function debianSources(suite: string): string {
  const places = [
    `${DEBIAN_URL} ${suite}`,
    `${DEBIAN_URL} ${suite}-updates`,
    `${DEBIAN_URL}-security ${suite}-security`,
  ];
  return places.map((source) => `deb [signed-by=${DEBIAN_KEYS}] ${source} main\n`).join("");
}

export type AptGet = (...args: string[]) => Promise<string>;

function configurationOf(scratch: string, folder: string): string {
  const settings = {
    "Dir::Etc::SourceList": path.join(scratch, "sources.list"),
    "Dir::Etc::SourceParts": "/dev/null",
    "Dir::Etc::Preferences": "/dev/null",
    "Dir::Etc::PreferencesParts": scratch,
    "Dir::State": scratch,
    // As if nothing were installed, so that every dependency comes along.
    "Dir::State::status": "/dev/null",
    "Dir::Cache": scratch,
    "Dir::Cache::Archives": folder,
    "APT::Architecture": ARCHITECTURE,
    "APT::Architectures::": ARCHITECTURE,
    "APT::Default-Release": "",
    "APT::Install-Recommends": "false",
    "APT::Sandbox::User": "root",
    "Acquire::Languages": "none",
    "Acquire::Retries": "3",
    "Debug::NoLocking": "true",
  };
  const cleared = ["APT::Architectures", "APT::Update::Post-Invoke", "APT::Update::Post-Invoke-Success"];
  return [
    ...cleared.map((name) => `#clear ${name};\n`),
    ...Object.entries(settings).map(([name, value]) => `${name} "${value}";\n`),
  ].join("");
}

/** Runs `work` with an apt that knows only `sources`, and puts what it downloads in `folder`. */
export async function withApt(
  sources: (scratch: string) => string,
  { folder, progress }: { folder: string; progress: Progress },
  work: (aptGet: AptGet) => Promise<unknown>,
): Promise<void> {
  await installSystemPackages({ "apt-get": "apt" }, progress);
  await inScratchFolder(async (scratch) => {
    const configuration = path.join(scratch, "apt.conf");
    fs.writeFileSync(configuration, configurationOf(scratch, folder));
    fs.writeFileSync(path.join(scratch, "sources.list"), sources(scratch));
    for (const parent of [path.join(scratch, "lists"), folder]) fs.mkdirSync(`${parent}/partial`, { recursive: true });
    const aptGet: AptGet = async (...args) => {
      const options = { cwd: folder, env: { LC_ALL: "C" } };
      const outcome = await attempt("apt-get", ["-c", configuration, "--quiet", "--yes", ...args], options);
      if (outcome.exitCode === 0) return outcome.stdout;
      const urls = new Set(sources(scratch).match(/https?:\S+/g));
      throw new NestorError(`Cannot get packages from ${[...urls].join(", ")}: ${describeFailure(outcome)}`);
    };
    await aptGet("update", "--error-on=any");
    await work(aptGet);
    fs.rmSync(path.join(folder, "partial"), { recursive: true });
  });
}

/** Debian's `packages`, and all that they depend on. */
export async function downloadFromDebian(
  packages: readonly string[],
  folder: string,
  progress: Progress,
  suite: string = DEBIAN_SUITE,
): Promise<void> {
  await installSystemPackages(DEBIAN_KEYRING, progress);
  const sources = (): string => debianSources(suite);
  return withApt(sources, { folder, progress }, (aptGet) => aptGet("install", "--download-only", ...packages));
}

export function packagesIn(folder: string): string[] {
  return fs.readdirSync(folder).flatMap((name) => (name.endsWith(".deb") ? path.join(folder, name) : []));
}
