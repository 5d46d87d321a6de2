// conda-forge has neither kubectl nor Helm for some platforms, such as Linux on arm64 and Intel Macs.
import fs from "node:fs";
import path from "node:path";
import { sha256 } from "../../model/common/digest";
import { messageOf, NestorError } from "../../model/common/errors";
import { httpContent } from "../system/http-get";
import { attempt, run } from "../system/process";
import { buildOnce, type Progress } from "./cache";
import { findOnPath } from "./search-path";
import type { Installation, Tool } from "./tool";

export const KUBECTL_VERSION = "1.34.3";
export const HELM_VERSION = "3.19.0";

interface Release {
  /** The versions on PATH that will do, as a semver range. */
  readonly fits: string;
  readonly versionFlag: string;
  readonly url: string;
  /** Added to the URL, it gives the file's SHA-256. */
  readonly checksumSuffix: string;
  /** Where the program is, if the file is an archive. */
  readonly member?: string;
}

const ARCHITECTURE = process.arch === "x64" ? "amd64" : process.arch;

const RELEASES = {
  kubectl: {
    // One minor to either side of the default cluster.
    fits: "1.33 - 1.35",
    versionFlag: "--client",
    url: `https://dl.k8s.io/release/v${KUBECTL_VERSION}/bin/${process.platform}/${ARCHITECTURE}/kubectl`,
    checksumSuffix: ".sha256",
  },
  helm: {
    fits: "3.19 - 3",
    versionFlag: "--short",
    url: `https://get.helm.sh/helm-v${HELM_VERSION}-${process.platform}-${ARCHITECTURE}.tar.gz`,
    checksumSuffix: ".sha256sum",
    member: `${process.platform}-${ARCHITECTURE}/helm`,
  },
} satisfies Record<string, Release>;

async function usersOwn(program: string, { fits, versionFlag }: Release): Promise<Installation | undefined> {
  const file = findOnPath(program);
  if (!file) return undefined;
  const { coerce, satisfies } = await import("semver");
  const version = coerce((await attempt(file, ["version", versionFlag], { timeoutSeconds: 30 })).stdout);
  if (!version || !satisfies(version, fits)) return undefined;
  return { origin: `${version.version}, found on PATH`, links: { [`bin/${program}`]: file } };
}

async function downloaded(program: string, release: Release, progress: Progress): Promise<Installation> {
  const { url, checksumSuffix, member } = release;
  const folder = await buildOnce({ name: `${program}-release`, pins: url }, progress, async (cwd) => {
    progress(`${program}: downloading ${url}`);
    const [published] = (await httpContent(url + checksumSuffix)).toString().split(/\s/);
    const content = await httpContent(url);
    if (sha256(content) !== published) {
      throw new NestorError("the file does not have its published SHA-256");
    }
    if (member) await run("tar", ["-xzf", "-", member], { cwd, input: content });
    else fs.writeFileSync(path.join(cwd, program), content, { mode: 0o755 });
  });
  return { origin: url, links: { [`bin/${program}`]: path.join(folder, member ?? program) } };
}

/** Where conda-forge's cannot be had: a fitting one on PATH, or else its makers' own download. */
export function orWithoutConda(program: keyof typeof RELEASES, conda: Tool): Tool {
  const release: Release = RELEASES[program];
  const otherwise = async (condaFailure: unknown, progress: Progress): Promise<Installation> => {
    try {
      return (await usersOwn(program, release)) ?? (await downloaded(program, release, progress));
    } catch (error) {
      throw new NestorError(
        `Cannot get ${program}. Put one of version ${release.fits} on PATH, and run this again.\n` +
          `  ${new URL(release.url).host}: ${messageOf(error)}\n  conda-forge: ${messageOf(condaFailure)}`,
      );
    }
  };
  return { ...conda, obtain: (progress) => conda.obtain(progress).catch((error) => otherwise(error, progress)) };
}
