// A cluster as the original makes it: kubeadm by hand, containerd's default configuration, and Cilium as a release.
import { randomBytes } from "node:crypto";
import { parse, stringify } from "yaml";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { ciliumSettings } from "../../model/cluster/cilium";
import { clusterSettings } from "../../model/cluster/kubeadm-settings";
import type { Topology } from "../../model/topology/types";
import { plainCiliumObjects } from "../../offline";
import type { Hosts } from "./hosts";
import { ORIGINAL_SOURCES } from "./site";

export const ORIGINAL_CILIUM = "1.19.4";
/** The original's installer takes it from the kubeconfig. */
const CILIUM_NAME = "cluster-prod";
export const LATER_MINORS = ["1.35", "1.36", "1.37"];
export const ENCRYPTION_FILE = "/etc/kubernetes/enc/encryption-config.yaml";
const AUDIT_POLICY = "/etc/kubernetes/audit/audit-policy.yaml";

const flags = (values: object) => Object.entries(values).map(([name, value]) => ({ name, value }));
const volume = (name: string, path: string) => ({
  name,
  hostPath: path,
  mountPath: path,
  pathType: "DirectoryOrCreate",
});
const documents = (...objects: object[]) => objects.map((object) => stringify(object)).join("---\n");

function kubeadmConfig(version: string, address: string) {
  const apiVersion = "kubeadm.k8s.io/v1beta4";
  const scraped = { extraArgs: flags({ "bind-address": "0.0.0.0" }) };
  const apiServer = {
    extraArgs: flags({
      "feature-gates": "ImageVolume=true",
      "encryption-provider-config": ENCRYPTION_FILE,
      "audit-policy-file": AUDIT_POLICY,
      "audit-log-path": "/var/log/kubernetes/audit/audit.log",
    }),
    extraVolumes: [
      volume("encryption-config", "/etc/kubernetes/enc"),
      volume("audit-policy", "/etc/kubernetes/audit"),
      volume("audit-log", "/var/log/kubernetes/audit"),
    ],
  };
  return documents(
    {
      apiVersion,
      kind: "InitConfiguration",
      skipPhases: ["addon/kube-proxy"],
      localAPIEndpoint: { advertiseAddress: address },
      nodeRegistration: { taints: [] },
    },
    {
      apiVersion,
      kind: "ClusterConfiguration",
      kubernetesVersion: `v${version}`,
      controlPlaneEndpoint: "cluster-api:6443",
      apiServer,
      controllerManager: scraped,
      scheduler: scraped,
      etcd: { local: { extraArgs: flags({ "listen-metrics-urls": "http://0.0.0.0:2381" }) } },
    },
    {
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      featureGates: { ImageVolume: true },
      // The rest is what a kubelet needs in a container.
      failSwapOn: false,
      failCgroupV1: false,
      imageGCHighThresholdPercent: 100,
      evictionHard: { "nodefs.available": "0%", "nodefs.inodesFree": "0%", "imagefs.available": "0%" },
    },
  );
}

/** The original makes the first two edits. The others are for a container, and for the image that the mirror has. */
const CONFIGURE_CONTAINERD = `containerd config default | sed -E \
's/(SystemdCgroup|use_local_image_pull|restrict_oom_score_adj|disable_apparmor) = false/\\1 = true/' >/etc/containerd/config.toml
sed -i "s|sandbox = .*|sandbox = 'registry.k8s.io/pause:3.10.1'|" /etc/containerd/config.toml
systemctl enable containerd kubelet; systemctl restart containerd`;

/** The first host is the control node. Returns its admin.conf, with an address that this machine reaches. */
export async function kubeadmByHand(hosts: Hosts, version: string, mirror: string) {
  const [first = "", ...workers] = Object.keys(hosts.addresses);
  const address = hosts.addresses[first]!;
  const shell = (host: string, script: string, ...args: string[]) =>
    hosts.exec(host, ["sh", "-ec", script, "sh", ...args]);
  const write = (host: string, file: string, text: string) =>
    shell(host, 'mkdir -p "${1%/*}"; printf %s "$2" >"$1"', file, text);

  const prepare = async (host: string) => {
    for (const [name, stanza] of Object.entries(ORIGINAL_SOURCES)) {
      const key = `/etc/apt/keyrings/${name}.asc`;
      await write(host, key, "");
      await write(host, `/etc/apt/sources.list.d/${name}.sources`, `Types: deb\n${stanza}\nSigned-By: ${key}\n`);
    }
    for (const registry of ["registry.k8s.io", "quay.io", "docker.io"])
      await write(host, `/etc/containerd/certs.d/${registry}/hosts.toml`, `[host."${mirror}"]\n`);
    await shell(host, `echo "${address} cluster-api" >>/etc/hosts; sysctl -qw net.ipv4.ip_forward=1`);
    await shell(host, CONFIGURE_CONTAINERD);
  };
  await Promise.all([first, ...workers].map(prepare));

  const keys = [{ name: "key1", secret: randomBytes(32).toString("base64") }];
  const resources = [{ resources: ["secrets"], providers: [{ secretbox: { keys } }, { identity: {} }] }];
  const encryption = { apiVersion: "apiserver.config.k8s.io/v1", kind: "EncryptionConfiguration", resources };
  await write(first, ENCRYPTION_FILE, stringify(encryption));
  await write(
    first,
    AUDIT_POLICY,
    stringify({ apiVersion: "audit.k8s.io/v1", kind: "Policy", rules: [{ level: "None" }] }),
  );
  await write(first, "/etc/kubernetes/kubeadm-config.yaml", kubeadmConfig(version, address));
  await shell(first, "kubeadm init --config /etc/kubernetes/kubeadm-config.yaml");
  const join = await shell(first, "kubeadm token create --print-join-command");
  // The original's workers have no kubectl.
  for (const worker of workers) await shell(worker, `dpkg --force-hold --remove kubectl; ${join}`);

  const admin = parse(await shell(first, "cat /etc/kubernetes/admin.conf"));
  admin.clusters[0].cluster.server = `https://${address}:6443`;
  return stringify(admin);
}

/** Without its chart, which can't always be had: the same programs, with Helm as their fields' manager and its record. */
export async function ciliumByHand(kubectl: Kubectl, topology: Topology) {
  const settings = ciliumSettings(topology, clusterSettings(topology, undefined, undefined));
  const record = {
    apiVersion: "v1",
    kind: "Secret",
    type: "helm.sh/release.v1",
    metadata: {
      name: "sh.helm.release.v1.cilium.v1",
      namespace: "kube-system",
      labels: { owner: "helm", name: "cilium" },
    },
  };
  const items = [
    ...plainCiliumObjects(
      { ...settings, cluster: { name: CILIUM_NAME, id: 0 }, contained: true, encrypted: false },
      ORIGINAL_CILIUM,
    ),
    record,
  ];
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  await kubectl.run(["create", "--field-manager=helm", "-f", "-"], { input });
  for (const workload of ["daemonset/cilium", "deployment/cilium-operator", "deployment/coredns"])
    await kubectl.run(["rollout", "status", workload, "-n", "kube-system", "--timeout=300s"]);
}
