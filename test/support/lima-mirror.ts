// A Lima VM that has no internet, and the mirror that supplies it.
import type { Project } from "./project";
import { topologyText } from "./topology";

/** Lima leads its network's gateway to this machine's loopback. */
export const GATEWAY = "192.168.104.2";
export const MIRROR_PORT = 18080;
export const BUNDLE = "bundle";

export const MIRRORED_VM = topologyText({
  disposable: true,
  machines: { driver: "lima" },
  resources: { cpus: 2, memory: "4GiB", disk: "20GiB" },
  site: { mirror: `http://${GATEWAY}:${MIRROR_PORT}` },
  kubernetes: { version: "1.34.3" },
  network: { cni: "bridge" },
  layers: [],
});

export const bundleFor = (project: Project) =>
  project.nestor(["artifact", "bundle", "-f", "topologies/vm.yaml", BUNDLE]);
