import path from "node:path";
import { stringify } from "yaml";
import { bytesIn, sizeOf, type Sizing } from "../../../model/phase/sizes";
import type { Topology } from "../../../model/topology/types";
import { image } from "../../../model/upstream/images";
import { manifest } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { MONITORING_NAMESPACE } from "../../bricks/monitors";
import { resourcesOf } from "../../bricks/sizes";
import { daemonSetOf, LOCKED_DOWN, rolledOut, type Container, type Mount } from "../../bricks/workload";
import { collectorConfig, METRICS_PORT, POD_LOGS, START_FILE, STATE_FOLDER } from "./collector-config";

const shipper = { namespace: MONITORING_NAMESPACE, name: "log-shipper" };
const [SETTINGS, CONFIG] = ["/etc/log-shipper", "config.yaml"];
const START_FOLDER = path.posix.dirname(START_FILE);
const PROMTAIL_FOLDER = "/run/promtail";

export const SHIPPER_SIZE: Sizing = {
  service: shipper.name,
  part: "loki",
  defaults: { cpu: "25m", memory: "64Mi", memoryLimit: "256Mi" },
};

/** Where Promtail has run, Loki has the old lines already. Any other node ships its files whole. */
function chooseStart(topology: Topology): Container {
  const script = 'if [ -e "$0" ]; then printf end; else printf beginning; fi >"$1"';
  return {
    name: "choose-start",
    image: image(topology, "busybox"),
    command: ["sh", "-ec", script, `${PROMTAIL_FOLDER}/positions.yaml`, START_FILE],
    volumeMounts: [
      { name: "promtail", mountPath: PROMTAIL_FOLDER, readOnly: true },
      { name: "start", mountPath: START_FOLDER },
    ],
    resources: resourcesOf(topology, SHIPPER_SIZE),
    securityContext: LOCKED_DOWN,
  };
}

const ofNode = (folder: string): Mount => ({
  path: folder,
  from: { hostPath: { path: folder, type: "DirectoryOrCreate" } },
});

/** The OpenTelemetry Collector on every node. A file's path says whose log it is, so it needs no access to the API. */
export function logShipper(topology: Topology, lokiUrl: string): Brick {
  const size = sizeOf(topology, SHIPPER_SIZE);
  const settings = manifest("ConfigMap", shipper, { data: { [CONFIG]: stringify(collectorConfig(lokiUrl)) } });
  const pods = daemonSetOf({
    ...shipper,
    image: image(topology, "otel-collector"),
    // Only root may read the logs.
    uid: 0,
    // With that gate, a position is saved only once its lines are in the queue.
    args: [`--config=${SETTINGS}/${CONFIG}`, "--feature-gates=stanza.synchronousLogEmitter"],
    env: {
      NODE_NAME: { field: "spec.nodeName" },
      POD_IP: { field: "status.podIP" },
      GOMEMLIMIT: String(Math.floor(bytesIn(size.memoryLimit) * 0.8)),
    },
    ports: { metrics: METRICS_PORT },
    mounts: {
      settings: { path: SETTINGS, from: { configMap: { name: shipper.name } } },
      logs: { ...ofNode(POD_LOGS), readOnly: true },
      state: ofNode(STATE_FOLDER),
      promtail: { ...ofNode(PROMTAIL_FOLDER), readOnly: true },
      start: { path: START_FOLDER },
    },
    probe: { httpGet: { path: "/metrics", port: "metrics" } },
    resources: size,
    // It locks its state.
    runsAlone: true,
    pod: { initContainers: [chooseStart(topology)] },
  });
  return {
    steps: [{ kind: "objects", objects: [settings, pods] }],
    gate: { checks: [rolledOut(shipper, "daemonset.apps")], timeoutSeconds: 600 },
  };
}
