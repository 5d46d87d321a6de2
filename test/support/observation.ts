import { nodePortServiceOf, type Endpoint } from "../../model/contract";
import type { LiveNode, LiveService, LiveSlice } from "../../model/phase/live-objects";

/** What the API lists, built up by a test. */
export class Cluster {
  services: LiveService[] = [];
  slices: LiveSlice[] = [];
  nodes: LiveNode[] = [];
  private nextPort = 30_100;

  node(name: string, address: string, ready = "True") {
    const status = { conditions: [{ type: "Ready", status: ready }], addresses: [{ type: "InternalIP", address }] };
    this.nodes = [...this.nodes.filter((node) => node.metadata.name !== name), { metadata: { name }, status }];
    return this;
  }

  /** A Service with one pod behind it. It replaces one of the same name. */
  service(
    namespace: string,
    name: string,
    spec: LiveService["spec"],
    { ready = true, nodeName = "cp1", annotations = {} } = {},
  ) {
    this.remove(name);
    this.services.push({ metadata: { namespace, name, annotations }, spec });
    this.slices.push({
      metadata: { namespace, name, labels: { "kubernetes.io/service-name": name } },
      endpoints: [{ nodeName, conditions: { ready } }],
    });
    return this;
  }

  remove(name: string) {
    this.services = this.services.filter(({ metadata }) => metadata.name !== name);
    this.slices = this.slices.filter(({ metadata }) => metadata.name !== name);
    return this;
  }

  /** Every declared endpoint, as its phase would leave it. */
  mount(endpoints: readonly Endpoint[]) {
    for (const endpoint of endpoints.filter(({ declared }) => declared)) {
      const { namespace, service, port, route } = endpoint;
      const ports = endpoints.filter((other) => other.service === service).map(({ port }) => ({ port }));
      this.service(namespace, service, { ports });
      if (route !== "nodeport") continue;
      const nodePort = this.nextPort++;
      this.service(namespace, nodePortServiceOf(endpoint), { type: "NodePort", ports: [{ port, nodePort }] });
    }
    return this;
  }
}

export function healthyCluster(endpoints: readonly Endpoint[]) {
  return new Cluster().node("cp1", "192.0.2.10").mount(endpoints);
}
