import { image } from "../../../model/upstream/images";
import { sizeOf, type Sizing } from "../../../model/phase/sizes";
import { S3_STORES } from "../../../model/topology/storage";
import type { Topology } from "../../../model/topology/types";
import { SEAWEEDFS_KEYS } from "../../bricks/buckets";
import { claimOf, secretOf, serviceOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { deploymentOf, fromClaim, rolledOut } from "../../bricks/workload";

const { namespace, service: name, port, podPort } = S3_STORES["local-path"];
const CLAIM = "seaweedfs-data";
const SECRET = "seaweedfs-s3";

export const SEAWEEDFS_SIZE: Sizing = {
  service: name,
  defaults: { storage: "10Gi", cpu: "50m", memory: "128Mi", memoryLimit: "512Mi" },
  claims: () => `${namespace}/${CLAIM}`,
};

const identities = [
  { name: "admin", credentials: [SEAWEEDFS_KEYS], actions: ["Admin", "Read", "Write", "List", "Tagging"] },
];

/** The S3 store of the local-path backend. It is empty on Ceph, which has a store of its own. */
export function seaweedfs(topology: Topology): Brick {
  if (topology.storage.backend !== "local-path") return {};
  const server = deploymentOf({
    namespace,
    name,
    image: image(topology, "seaweedfs"),
    uid: 1000,
    command: ["weed", "-logtostderr", "server"],
    args: [
      "-dir=/data",
      // Only S3 asks for keys, so the master, the volume server and the filer stay on the pod's loopback.
      "-ip=127.0.0.1",
      "-ip.bind=127.0.0.1",
      "-master.volumeSizeLimitMB=1024",
      "-volume.max=100",
      "-volume.preStopSeconds=0",
      "-master.telemetry=false",
      "-s3",
      "-s3.port.iceberg=0",
      "-s3.ip.bind=0.0.0.0",
      `-s3.port=${podPort}`,
      "-s3.config=/etc/s3/s3.json",
    ],
    ports: { s3: podPort },
    mounts: {
      data: { path: "/data", from: fromClaim(CLAIM) },
      identities: { path: "/etc/s3", from: { secret: { secretName: SECRET } } },
      tmp: { path: "/tmp" },
    },
    probe: { httpGet: { path: "/healthz", port: "s3" } },
    resources: sizeOf(topology, SEAWEEDFS_SIZE),
  });
  const objects = [
    ...closedNamespace(topology, namespace),
    secretOf(
      { namespace, name: SECRET },
      {
        "s3.json": JSON.stringify({ identities }),
        ACCESS_KEY_ID: SEAWEEDFS_KEYS.accessKey,
        ACCESS_SECRET_KEY: SEAWEEDFS_KEYS.secretKey,
      },
    ),
    claimOf(topology, { namespace, name: CLAIM }, sizeOf(topology, SEAWEEDFS_SIZE).storage),
    server,
    serviceOf({ namespace, name }, name, { s3: port }),
  ];
  return {
    perimeter: { namespaces: [namespace] },
    steps: [{ kind: "objects", objects }],
    gate: { checks: [rolledOut({ namespace, name })], timeoutSeconds: 300 },
  };
}
