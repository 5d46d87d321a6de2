// The proxy between an endpoint's port on the nodes and its pods. Callers in the cluster use its Service, and never meet it.
import { NestorError } from "../../model/common/errors";
import { clusterHostOf, EXPOSED_LABEL, type ContractEntry } from "../../model/contract";
import { clusterSources, hasProxyLogin, loginSecretOf, PROXY_LOGIN, proxyNameOf } from "../../model/contract/proxy";
import type { Check } from "../../model/phase/checks";
import type { Target } from "../../model/phase/endpoint";
import { refOf, type KubeObject } from "../../model/phase/kube-object";
import { generatedSecret } from "../../model/phase/placeholders";
import { isIp } from "../../model/topology/addresses";
import type { Topology } from "../../model/topology/types";
import { image } from "../../model/upstream/images";
import { manifest, secretOf, type Labels } from "./manifests";
import { nginxSettings, passwordText, PROBE_PATH, PROXY_PORTS, readsHttp, type ProxySettings } from "./proxy-settings";
import { daemonSetOf } from "./workload";

/** The pods that a port of the nodes leads to. */
export interface Backend {
  readonly selector: Labels;
  readonly targetPort: number | string;
}

export interface Proxy extends Backend {
  readonly check: Check;
  readonly objects: readonly KubeObject[];
  readonly probePath: string;
}

const SETTINGS = { folder: "/etc/nestor", file: "nginx.conf" };
const LOGIN = { folder: "/etc/login", file: "users" };

function nodeNames({ nodes, portalAccessHost }: Topology): string[] {
  const hosts = [portalAccessHost, ...nodes.flatMap(({ name, address }) => [name, address])];
  return [...new Set(hosts.filter((host): host is string => !!host && !isIp(host)))].sort();
}

function settingsOf(topology: Topology, endpoint: ContractEntry, target: Target): ProxySettings {
  const { protocol, namespace, port } = endpoint;
  const told = `${clusterHostOf(endpoint)}:${port}`;
  return {
    protocol,
    backend: `${clusterHostOf({ service: proxyNameOf(endpoint), namespace })}:${port}`,
    // With its last dot, it is not tried under the site's search domains.
    resolver: `${clusterHostOf({ service: "kube-dns", namespace: "kube-system" })}.`,
    probePath: target.probePath ?? "/",
    postOnly: target.postOnly,
    passwordFile: hasProxyLogin(endpoint) ? `${LOGIN.folder}/${LOGIN.file}` : undefined,
    allowFrom: topology.allowFrom,
    cluster: clusterSources(topology),
    host: target.checksHost && { told, names: nodeNames(topology) },
  };
}

function loginSecret({ id, namespace, protocol }: ContractEntry): KubeObject {
  const password = generatedSecret(loginSecretOf({ id, namespace }));
  const data = { username: PROXY_LOGIN, password, [LOGIN.file]: passwordText(protocol, PROXY_LOGIN, password) };
  return secretOf({ namespace, name: proxyNameOf({ id }) }, data);
}

/** On every node, so that the port answers everywhere without a hop that would hide the client's address. */
export function proxyOf(
  topology: Topology,
  endpoint: ContractEntry,
  target: Target,
  { selector, targetPort, hostPort }: Backend & { readonly hostPort?: number },
): Proxy {
  const { id, namespace, protocol, port } = endpoint;
  const name = proxyNameOf(endpoint);
  const [named, own] = [{ namespace, name }, { app: name }];
  const settings = settingsOf(topology, endpoint, target);
  if (protocol === "https" && readsHttp(settings)) {
    throw new NestorError(
      `nestor can put a password before plain HTTP only. Give the endpoint ${id} its own \`auth\`, or list it in exposition.open.`,
    );
  }
  const dns = { ports: ["UDP", "TCP"].map((kind) => ({ protocol: kind, port: 53 })) };
  const policy = {
    podSelector: { matchLabels: own },
    policyTypes: ["Ingress", "Egress"],
    ingress: [{ ports: [{ protocol: "TCP", port: PROXY_PORTS.proxy }] }],
    // Others' pods may be on the host's network, which no selector matches.
    egress: [target.unfenced ? {} : { to: [{ podSelector: { matchLabels: selector } }] }, dns],
  };
  const pods = daemonSetOf({
    ...named,
    image: image(topology, "nginx"),
    uid: 101,
    command: ["nginx", "-e", "stderr", "-c", `${SETTINGS.folder}/${SETTINGS.file}`],
    ports: PROXY_PORTS,
    hostPorts: { proxy: hostPort },
    podLabels: hostPort ? { [EXPOSED_LABEL]: id } : {},
    mounts: {
      settings: { path: SETTINGS.folder, from: { configMap: { name } } },
      ...(settings.passwordFile && { login: { path: LOGIN.folder, from: { secret: { secretName: name } } } }),
      tmp: { path: "/tmp" },
    },
    probe: { httpGet: { path: "/", port: "health" } },
    resources: { cpu: "5m", memory: "8Mi", memoryLimit: "128Mi" },
  });
  const objects = [
    // Not the endpoint's own Service, which may be headless or come later.
    manifest("Service", named, { spec: { selector, ports: [{ name: protocol, port, targetPort }] } }),
    manifest("ConfigMap", named, { data: { [SETTINGS.file]: nginxSettings(settings) } }),
    ...(settings.passwordFile ? [loginSecret(endpoint)] : []),
    manifest("NetworkPolicy", named, { spec: policy }),
    pods,
  ];
  const probePath = readsHttp(settings) ? PROBE_PATH : settings.probePath;
  const check = { kind: "rollout", object: refOf(pods), onReadyNodes: true } as const;
  return { check, objects, selector: own, targetPort: PROXY_PORTS.proxy, probePath };
}
