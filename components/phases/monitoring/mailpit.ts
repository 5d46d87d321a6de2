import { image } from "../../../model/upstream/images";
import type { Topology } from "../../../model/topology/types";
import { exposureOf } from "../../bricks/exposure";
import { serviceOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { deploymentOf, rolledOut } from "../../bricks/workload";

const inbox = { namespace: "mail", name: "mailpit" };
const PORTS = { smtp: 1025, http: 8025 };

/** Where pods send mail, with no TLS and no login. */
export const SMTP_HOST = `${inbox.name}.${inbox.namespace}:${PORTS.smtp}`;

/** An inbox for alerts, which keeps nothing across a restart. */
export function mailpit(topology: Topology): Brick {
  const [ui, smtp] = [exposureOf(topology, "mailpit-ui"), exposureOf(topology, "mailpit-smtp")];
  const server = deploymentOf({
    ...inbox,
    image: image(topology, "mailpit"),
    uid: 1000,
    // A host port fits once on each node.
    replicas: Math.min(topology.replicas[inbox.name] ?? 1, topology.nodes.length),
    env: {
      // The greeting would otherwise wait for a reverse look-up of the sender.
      MP_SMTP_DISABLE_RDNS: "true",
      MP_DISABLE_VERSION_CHECK: "true",
    },
    ports: PORTS,
    hostPorts: { smtp: smtp.hostPort, http: ui.hostPort },
    podLabels: { ...ui.podLabels, ...smtp.podLabels },
    mounts: { tmp: { path: "/tmp" } },
    probe: { httpGet: { path: "/readyz", port: "http" } },
    resources: { cpu: "10m", memory: "32Mi", memoryLimit: "256Mi" },
  });
  const objects = [
    ...closedNamespace(topology, inbox.namespace, smtp.podSecurity),
    server,
    serviceOf(inbox, inbox.name, { smtp: PORTS.smtp, http: 80 }),
    ...ui.objects,
    ...smtp.objects,
  ];
  return {
    perimeter: { namespaces: [inbox.namespace] },
    steps: [{ kind: "objects", objects }],
    gate: { checks: [rolledOut(inbox), ...ui.checks, ...smtp.checks], timeoutSeconds: 180 },
  };
}
