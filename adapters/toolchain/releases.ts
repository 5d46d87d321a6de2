// Tools from their makers' own releases. conda-forge lacks them on some platforms, such as Linux on arm64 and Intel Macs.
import fs from "node:fs";
import path from "node:path";
import { sha256 } from "../../model/common/digest";
import { messageOf, NestorError } from "../../model/common/errors";
import { httpContent } from "../system/http-get";
import { attempt, run } from "../system/process";
import { buildOnce, type Progress } from "./cache";
import { findOnPath } from "./search-path";
import type { Installation, Tool } from "./catalogue";

export const KUBECTL_VERSION = "1.34.3";
export const HELM_VERSION = "3.19.0";
export const LIMA_VERSION = "2.0.3";

interface Release {
  readonly url: string;
  /** The file that gives its SHA-256, alone or as `sha256sum` lists it. */
  readonly checksums: string;
  /** Where the program is, if the file is an archive. */
  readonly member?: string;
}

const ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;
const KUBECTL = `https://dl.k8s.io/release/v${KUBECTL_VERSION}/bin/${process.platform}/${ARCHITECTURE}/kubectl`;
const HELM = `https://get.helm.sh/helm-v${HELM_VERSION}-${process.platform}-${ARCHITECTURE}.tar.gz`;
const LIMA = `https://github.com/lima-vm/lima/releases/download/v${LIMA_VERSION}`;

/** As `uname -s` and `uname -m` name it. */
function limaPlatform(): string {
  const [system, arm] = process.platform === "darwin" ? ["Darwin", "arm64"] : ["Linux", "aarch64"];
  return `${system}-${process.arch === "arm64" ? arm : "x86_64"}`;
}

const RELEASES = {
  kubectl: { url: KUBECTL, checksums: `${KUBECTL}.sha256` },
  helm: { url: HELM, checksums: `${HELM}.sha256sum`, member: `${process.platform}-${ARCHITECTURE}/helm` },
  limactl: {
    url: `${LIMA}/lima-${LIMA_VERSION}-${limaPlatform()}.tar.gz`,
    checksums: `${LIMA}/SHA256SUMS`,
    member: "bin/limactl",
  },
} satisfies Record<string, Release>;

/** The versions on PATH that will do, as a semver range. kubectl's is one minor to either side of the default cluster. */
const ON_PATH = {
  kubectl: { fits: "1.33 - 1.35", versionFlag: "--client" },
  helm: { fits: "3.19 - 3", versionFlag: "--short" },
};

async function usersOwn(program: keyof typeof ON_PATH): Promise<Installation | undefined> {
  const { fits, versionFlag } = ON_PATH[program];
  const file = findOnPath(program);
  if (!file) return undefined;
  const { coerce, satisfies } = await import("semver");
  const version = coerce((await attempt(file, ["version", versionFlag], { timeoutSeconds: 30 })).stdout);
  if (!version || !satisfies(version, fits)) return undefined;
  return { origin: `${version.version}, found on PATH`, links: { [`bin/${program}`]: file } };
}

async function publishedDigest({ url, checksums }: Release): Promise<string | undefined> {
  const rows = (await httpContent(checksums)).toString().trim().split("\n");
  return rows.map((row) => row.split(/\s+/)).find(([, name]) => !name || name === path.basename(url))?.[0];
}

/** An archive is unpacked whole: limactl reads its templates and its guest agent from beside itself. */
export async function officialRelease(program: keyof typeof RELEASES, progress: Progress): Promise<Installation> {
  const release: Release = RELEASES[program];
  const { url, member } = release;
  const folder = await buildOnce({ name: `${program}-release`, pins: url }, progress, async (cwd) => {
    progress(`${program}: downloading ${url}`);
    const published = await publishedDigest(release);
    const content = await httpContent(url);
    if (sha256(content) !== published) throw new NestorError("the file does not have its published SHA-256");
    if (member) await run("tar", ["--no-same-owner", "-xzf", "-"], { cwd, input: content });
    else fs.writeFileSync(path.join(cwd, program), content, { mode: 0o755 });
  });
  return { origin: url, links: { [`bin/${program}`]: path.join(folder, member ?? program) } };
}

/** Where conda-forge's cannot be had: a fitting one on PATH, or else its makers' own download. */
export function orWithoutConda(program: keyof typeof ON_PATH, conda: Tool): Tool {
  const otherwise = async (condaFailure: unknown, progress: Progress): Promise<Installation> => {
    try {
      return (await usersOwn(program)) ?? (await officialRelease(program, progress));
    } catch (error) {
      throw new NestorError(
        `Cannot get ${program}. Put one of version ${ON_PATH[program].fits} on PATH, and run this again.\n` +
          `  ${new URL(RELEASES[program].url).host}: ${messageOf(error)}\n  conda-forge: ${messageOf(condaFailure)}`,
      );
    }
  };
  return { ...conda, obtain: (progress) => conda.obtain(progress).catch((error) => otherwise(error, progress)) };
}
