// The three apt repositories of a mirror.
import fs from "node:fs";
import path from "node:path";
import { parse } from "yaml";
import {
  aptSourcesOf,
  CONTAINERD_MINOR,
  DEBIAN_PACKAGES,
  DEBIAN_SUITE,
  KUBERNETES_PACKAGES,
  MINOR,
  minorOf,
  MIRROR_FOLDERS,
  sourceLine,
  type AptSource,
} from "../../../model/cluster/package-sources/packages";
import { packageRoot } from "../../system/project";
import { download } from "../sources/download";
import { allFinished } from "../../toolchain/cache";
import { DEBIAN_URL, downloadFromDebian, withApt } from "./apt-download";
import { obtain, type Obtained, type Origins, type Piece, type MirrorFill } from "./pieces";
import { repositoryOf } from "./repository";

/** What Docker's and Kubernetes' packages need of Debian, beyond what the roles do. */
const DEPENDED_ON = ["libseccomp2", "mount", "util-linux", "socat"];
/** The control nodes get these for scheduled backups, and for the watch. */
const FOR_TIMERS = ["restic", "nodejs"];
/** What a server has already. Many of these must move in step with a library that ours bring up to date. */
const ON_SERVERS = [
  ...["required", "important", "standard"].map((priority) => `?priority(${priority})`),
  ...["openssh-server", "sudo", "systemd-resolved"],
];
const MINORS_AHEAD = 8;

function sourceNamed(name: AptSource["name"], site: Parameters<typeof aptSourcesOf>[0]): AptSource {
  return aptSourcesOf(site).find((source) => source.name === name) as AptSource;
}

async function pieceOf(name: AptSource["name"], below: string, parts: Obtained[], how: MirrorFill): Promise<Piece> {
  const folders = parts.map(({ folder }) => folder);
  const folder = await repositoryOf(sourceNamed(name, { mirror: "mirror", apt: {} }), folders, how.progress);
  return { place: MIRROR_FOLDERS[name] + below, folder, assembled: parts.flatMap(({ assembled }) => assembled) };
}

function hardeningPackages(): string[] {
  const file = path.join(packageRoot, "artifacts/ansible/roles/hardening/vars/main.yaml");
  const variables = parse(fs.readFileSync(file, "utf8")) as { hardening_measures: Record<string, { packages: [] }> };
  return Object.values(variables.hardening_measures).flatMap(({ packages }) => packages);
}

export async function debianRepository(how: MirrorFill): Promise<Piece> {
  const packages = [
    ...new Set([
      ...Object.values(DEBIAN_PACKAGES).flat(),
      ...DEPENDED_ON,
      ...ON_SERVERS,
      ...hardeningPackages(),
      ...FOR_TIMERS,
    ]),
  ];
  const upstream = {
    url: `${DEBIAN_URL}/dists/${DEBIAN_SUITE}/InRelease`,
    entry: { name: "debian-packages", pins: [DEBIAN_SUITE, packages] },
    make: (folder: string): Promise<void> => downloadFromDebian(packages, folder, how.progress),
  };
  return pieceOf("debian", "", [await obtain({ what: "Debian's packages", upstream }, how)], how);
}

/** Those of `urls` before the first that fails. The last comes first, since gpgv judges a key by its first copy. */
async function signingKeys([url = "", ...later]: readonly string[]): Promise<string[]> {
  const key = `${(await download(url)).toString().trim()}\n`;
  return [...new Set([...(later.length > 0 ? await signingKeys(later).catch(() => []) : []), key])];
}

/** `optional` ones are taken where the source has them. */
function fromSource(
  source: AptSource,
  { keyUrls, wanted, optional = [] }: { keyUrls: string[]; wanted: string[]; optional?: string[] },
  { progress }: MirrorFill,
): Origins["upstream"] {
  return {
    url: `${source.url}/${source.key}`,
    entry: { name: `${source.name}-packages`, pins: [source, wanted, optional] },
    async make(folder) {
      progress(`${wanted.join(", ")}: downloading from ${source.url}`);
      const key = (await signingKeys(keyUrls)).join("");
      const sources = (scratch: string): string => {
        fs.writeFileSync(path.join(scratch, "key.asc"), key);
        return sourceLine(source, path.join(scratch, "key.asc"));
      };
      await withApt(sources, { folder, progress }, async (aptGet) => {
        const isOffered = (name: string): Promise<unknown> => aptGet("download", "--print-uris", name).catch(() => "");
        const offered = await Promise.all(optional.map(isOffered));
        await aptGet("download", ...wanted, ...optional.filter((_, index) => offered[index]));
      });
    },
  };
}

export async function dockerRepository(how: MirrorFill): Promise<Piece> {
  const source = sourceNamed("docker", { apt: how.apt ?? {} });
  const wanted = [`containerd.io=${CONTAINERD_MINOR}.*`];
  const upstream = fromSource(source, { keyUrls: [`${source.url}/${source.key}`], wanted }, how);
  const assembled: Origins["assembled"] = ({ containerdPackage }) => containerdPackage(how.progress);
  return pieceOf("docker", "", [await obtain({ what: "containerd.io", upstream, assembled }, how)], how);
}

/** The folder of one release's packages. */
export function kubernetesRelease(version: string, how: MirrorFill): Promise<Obtained> {
  const source = sourceNamed("kubernetes", { apt: how.apt ?? {} });
  const urlOf = (minor: string): string => source.url.replace(MINOR, minor);
  // The key is extended, or replaced, only in the repositories that are still maintained.
  const minor = Number(version.split(".")[1]);
  const keyUrls = Array.from({ length: MINORS_AHEAD }, (_, ahead) => `${urlOf(`1.${minor + ahead}`)}/${source.key}`);
  const wanted = [...KUBERNETES_PACKAGES.map((name) => `${name}=${version}-*`), "kubernetes-cni"];
  const upstream = fromSource(
    { ...source, url: urlOf(minorOf(version)) },
    { keyUrls, wanted, optional: ["cri-tools"] },
    how,
  );
  const assembled: Origins["assembled"] = ({ kubernetesPackages }) => kubernetesPackages(version, how.progress);
  return obtain({ what: `the packages of Kubernetes ${version}`, upstream, assembled }, how);
}

export function kubernetesRepositories(versions: readonly string[], how: MirrorFill): Promise<Piece[]> {
  const minors = [...new Set(versions.map(minorOf))].map(async (minor) => {
    const patches = [...new Set(versions)].filter((version) => minorOf(version) === minor);
    const releases = await allFinished(patches.map((version) => kubernetesRelease(version, how)));
    return pieceOf("kubernetes", `/v${minor}/deb`, releases, how);
  });
  return allFinished(minors);
}
