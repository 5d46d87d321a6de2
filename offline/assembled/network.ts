// Stand-ins for the images of the pod network.
import path from "node:path";
import { CILIUM_IMAGES, POLICY_IMAGE } from "../../model/upstream/images/cluster";
import { goProgram } from "../go";
import { unpackedDebian } from "./debian";
import type { Layer } from "./image-folder";
import { packetFilterLayer } from "./kubernetes";
import { copyOfFolder, debianPrograms, programs } from "./layers";
import { fromGo, type Materials, type Recipe } from "./recipe";

const AGENT_SCRIPTS = ["init-container.sh", "install-plugin.sh", "cni-uninstall.sh"];

/** The agent compiles its datapath on each node. */
async function compilerLayer({ progress }: Materials): Promise<Layer> {
  const tree = await unpackedDebian(progress, ["clang-19"]);
  return programs(tree, { "/usr/bin/clang": `${tree}/usr/lib/llvm-19/bin/clang` });
}

/** What the agent reads, and what the chart's containers run before it. */
async function agentFilesLayer({ debian, progress }: Materials): Promise<Layer> {
  const built = path.dirname(await goProgram("cilium-agent", progress));
  const sources = Object.entries(copyOfFolder(built, "/bpf")).filter(([file]) => !file.includes("tests/"));
  return {
    ...Object.fromEntries(sources.map(([file, entry]) => [`/var/lib/cilium${file}`, entry])),
    ...Object.fromEntries(AGENT_SCRIPTS.map((name) => [`/${name}`, { copyOf: path.join(built, name) }])),
    ...(await debianPrograms(debian, ["/usr/bin/nsenter", "/usr/bin/mount", "/usr/bin/grep"])),
    ...(await programs(debian, {
      "/bin/bash": `${debian}/usr/bin/bash`,
      "/cni/loopback": `${debian}/usr/lib/cni/loopback`,
    })),
    "/var/run": { linkTo: "/run" },
  };
}

const AGENT = {
  "/usr/bin/cilium-agent": "cilium-agent",
  "/usr/bin/cilium-dbg": "cilium-dbg",
  "/usr/bin/cilium-health-responder": "cilium-health-responder",
  "/usr/bin/cilium-mount": "cilium-mount",
  "/usr/bin/cilium-sysctlfix": "cilium-sysctlfix",
  "/opt/cni/bin/cilium-cni": "cilium-cni",
} as const;

const RECIPES: Record<string, Recipe> = {
  [POLICY_IMAGE]: fromGo({ "/usr/local/bin/kube-router": "kube-router" }, { Entrypoint: ["kube-router"] }, [
    packetFilterLayer,
  ]),
  [CILIUM_IMAGES.agent]: fromGo(AGENT, { Cmd: ["cilium-dbg"] }, [packetFilterLayer, compilerLayer, agentFilesLayer]),
  [CILIUM_IMAGES.operator]: fromGo({ "/usr/bin/cilium-operator-generic": "cilium-operator" }, {}),
  "quay.io/cilium/hubble-relay": fromGo(
    { "/usr/bin/hubble-relay": "hubble-relay" },
    { User: "65532:65532", Env: ["GOPS_CONFIG_DIR=/dev/shm"] },
  ),
};

/** By repository. */
export const NETWORK_RECIPES: readonly (readonly [string, Recipe])[] = Object.entries(RECIPES).map(
  ([image, recipe]) => [image.replace(/:.*/, ""), recipe],
);
