// Stand-ins for the images that kubeadm runs.
import path from "node:path";
import { messageOf, NestorError } from "../../model/common/errors";
import { KUBERNETES_REGISTRY } from "../../model/upstream/images/cluster";
import type { Progress } from "../../adapters/toolchain/cache";
import { condaEnvironment } from "../../adapters/toolchain/conda";
import { goEntry, goProgram, isGoProgram } from "../go";
import type { Layer } from "./image-folder";
import { copyOfFolder, debianPrograms, LIBRARY_FOLDER, links, programs } from "./layers";
import { fromGo, goLayer, type Materials, type Recipe } from "./recipe";

const BIN = "/usr/local/bin";
/** Before an upgrade, kubeadm runs it as a Job with `-v`, and waits for it to end. */
const PAUSE_SCRIPT = `[ "$1" != -v ] || exit 0; trap 'exit 0' INT TERM; while :; do sleep 86400 & wait; done`;
const PAUSE = ["/bin/sh", "-c", PAUSE_SCRIPT, "pause"];

/** The folder that holds a release's programs. */
export async function kubernetesPrograms(version: string, progress: Progress): Promise<string> {
  const built = `kubernetes-${version}`;
  if (isGoProgram(built)) return goProgram(built, progress);
  const packages = ["server", "node", "client"].map((part) => `kubernetes-${part}=${version}`);
  try {
    return path.join(await condaEnvironment("kubernetes", packages, progress), "bin");
  } catch (error) {
    throw new NestorError(
      `Cannot get Kubernetes ${version} from conda-forge. Set kubernetes.version to a bare minor, or to one that ` +
        `\`micromamba search -c conda-forge kubernetes-server\` lists.\n${messageOf(error)}`,
      { cause: error },
    );
  }
}

export async function packetFilterLayer({ debian }: Materials): Promise<Layer> {
  const tools = ["xtables-nft-multi", "nft", "conntrack", "ipset"].map((name) => `/usr/sbin/${name}`);
  const names = ["iptables", "ip6tables"].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
  const forExtensions = `${LIBRARY_FOLDER}/libm.so.6`;
  return {
    ...(await debianPrograms(debian, [...tools, "/usr/bin/ip"])),
    ...links("/usr/sbin", names, "xtables-nft-multi"),
    ...copyOfFolder(debian, `${LIBRARY_FOLDER}/xtables`),
    [forExtensions]: { copyOf: debian + forExtensions },
  };
}

function component(name: string, ...below: NonNullable<Recipe["layers"]>): Recipe {
  const own = async ({ debian, tag, progress }: Materials): Promise<Layer> =>
    programs(debian, { [`${BIN}/${name}`]: path.join(await kubernetesPrograms(tag.slice(1), progress), name) });
  return { layers: [...below, own], config: {} };
}

/** kubeadm picks etcd's flags by its tag, so the minor version must be true. */
function etcdLayer({ tag, progress }: Materials): Promise<Layer> {
  const [server, client, utility] = [`${BIN}/etcd`, `${BIN}/etcdctl`, `${BIN}/etcdutl`];
  // Debian's 3.5.16 does not store that a learner was promoted, and 3.6 then refuses to start on three members.
  if (tag.startsWith("3.5.")) return goLayer({ [server]: "etcd-3.5", [client]: "etcdctl-3.5" }, progress);
  const minor = tag.startsWith("3.6.") ? "" : "-3.7";
  return goLayer({ [server]: `etcd${minor}`, [client]: `etcdctl${minor}`, [utility]: `etcdutl${minor}` }, progress);
}

const RECIPES: Record<string, Recipe> = {
  "kube-apiserver": component("kube-apiserver"),
  "kube-controller-manager": component("kube-controller-manager"),
  "kube-scheduler": component("kube-scheduler"),
  "kube-proxy": component("kube-proxy", packetFilterLayer),
  etcd: { pins: () => (["etcd-3.5", "etcd", "etcd-3.7"] as const).map(goEntry), layers: [etcdLayer], config: {} },
  "coredns/coredns": fromGo({ "/coredns": "coredns" }, { Entrypoint: ["/coredns"] }),
  pause: { config: { Entrypoint: PAUSE, User: "65535:65535" } },
};

/** By repository, for any tag. */
export const KUBERNETES_RECIPES: readonly (readonly [string, Recipe])[] = Object.entries(RECIPES).map(
  ([name, recipe]) => [`${KUBERNETES_REGISTRY}/${name}`, recipe],
);
