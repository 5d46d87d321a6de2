import { expandLayers, LAYER_NAMES, layersOfProfile } from "../topology/graph";
import { CILIUM_VERSION } from "../upstream/images/cluster";
import { bytesOf } from "./fields";
import { alertSettingsOf } from "./alert-keys";
import { keepingSettingsOf } from "./backup-keys";
import { platformSettingsOf } from "./platform-keys";
import { storageNodes } from "../topology/nodes";
import type { NodeEntry, TopologyFile } from "./schema";
import { addonOf } from "./resolve-addons";
import { sortedByKey, taintsOf, tuningOf } from "./resolve-tuning";
import type * as types from "../topology/types";
import { defaultMinor } from "../topology/support";
import { resolveVersion } from "../topology/versions";

/** The reference site: four nodes of twelve disks. */
const DEFAULT_OSDS = 48;

function expandHome(file: string | undefined, home: string): string | undefined {
  return file?.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, () => home);
}

function nodeOf(entry: NodeEntry, file: TopologyFile, home: string): types.TopologyNode {
  const ssh = <Key extends keyof types.SshSettings>(key: Key): types.SshSettings[Key] =>
    entry.ssh?.[key] ?? file.ssh?.[key];
  return {
    name: entry.name ?? "",
    roles: [...new Set(entry.roles)],
    address: entry.address,
    privateAddress: entry.private_address,
    resources: {
      cpus: entry.resources?.cpus ?? file.resources?.cpus ?? 4,
      memoryBytes: bytesOf(entry.resources?.memory ?? file.resources?.memory ?? "12GiB"),
      diskBytes: bytesOf(entry.resources?.disk ?? file.resources?.disk ?? "40GiB"),
    },
    disks: (entry.disks ?? []).map(({ name = "", role = "data", size }) => ({
      name,
      role,
      bytes: bytesOf(size ?? (role === "data" ? "10GiB" : "5GiB")),
    })),
    ssh: { user: ssh("user"), port: ssh("port"), key: expandHome(ssh("key"), home), bastion: ssh("bastion") },
    labels: sortedByKey(entry.labels),
    taints: taintsOf(entry, file),
  };
}

function networkOf({ network = {} }: TopologyFile, supply: types.Supply): types.Network {
  const { control_plane_lb: balancer, cilium } = network;
  return {
    cni: network.cni ?? (supply === "bundle" ? "bridge" : "cilium"),
    podCidr: network.pod_cidr ?? "10.244.0.0/16",
    serviceCidr: network.service_cidr ?? "10.96.0.0/12",
    egressProbe: network.egress_probe,
    controlPlaneEndpoint: network.control_plane_endpoint,
    controlPlanePort: (balancer?.mode === "external" && network.control_plane_port) || 6443,
    balancer: balancer && {
      mode: balancer.mode === "external" ? "external" : "keepalived",
      vip: balancer.vip ?? balancer.ip,
      interface: balancer.interface,
    },
    cilium: {
      version: cilium?.version,
      clusterName: cilium?.cluster_name,
      clusterId: cilium?.cluster_id,
      hubbleUi: cilium?.hubble_ui ?? false,
    },
  };
}

function siteOf({ site = {} }: TopologyFile, home: string): types.Site {
  const bare = (url: string | undefined): string | undefined => url && new URL(url).href.replace(/\/+$/, "");
  const registries = Object.entries(site.registries ?? {}).map(([name, entry]) => [
    name.toLowerCase(),
    { mirror: bare(entry.mirror), username: entry.username, passwordFile: expandHome(entry.password_file, home) },
  ]);
  return {
    proxy: bare(site.proxy),
    noProxy: site.no_proxy ?? [],
    caFile: expandHome(site.ca_file, home),
    mirror: bare(site.mirror),
    apt: { kubernetes: bare(site.apt?.kubernetes), containerd: bare(site.apt?.containerd) },
    registries: Object.fromEntries(registries),
  };
}

function storageOf({ storage = {}, ceph }: TopologyFile, nodes: readonly types.TopologyNode[]): types.Storage {
  if (storage.backend !== "ceph") return { backend: "local-path", className: storage.class, osdExpected: 0 };
  const disks = nodes.flatMap((node) => node.disks);
  const declared = disks.filter(({ role }) => role === "data").length;
  const counted = (storage.disks_per_node ?? 0) * storageNodes({ nodes }).length;
  return {
    backend: "ceph",
    className: storage.class,
    osdExpected: storage.osd_expected ?? (declared || counted || DEFAULT_OSDS),
    metadataDevice: ceph?.nvme_block_device ?? disks.find(({ role }) => role === "metadata")?.name,
    dataDeviceGlob: ceph?.data_device_glob,
  };
}

function hardeningOf({ hardening = {} }: TopologyFile, home: string): types.Hardening {
  return {
    enabled: hardening.enabled ?? false,
    tags: hardening.tags?.length ? [...new Set(hardening.tags)] : ["audit", "detection"],
    rootMail: hardening.root_mail,
    relayHost: hardening.relay_host,
    relayUser: hardening.relay_user,
    relayPasswordFile: expandHome(hardening.relay_password_file, home),
    passwordMaxDays: hardening.password_max_days,
    clusterCidr: hardening.cluster_cidr,
    adminCidr: hardening.admin_cidr,
  };
}

function giteaOf({ gitea = {} }: TopologyFile): types.GiteaSettings {
  const namespace = gitea.ns ?? "gitea";
  return {
    namespace,
    argocdNamespace: gitea.argocd_ns ?? "argocd",
    adminUser: gitea.admin_user ?? "atlas-admin",
    adminEmail: gitea.admin_email ?? "atlas-admin@example-org.lan",
    serviceUrl: gitea.svc?.replace(/\/+$/, "") ?? `http://gitea-http.${namespace}.svc.cluster.local`,
    organisation: gitea.org ?? "atlas",
    repository: gitea.repo ?? "workflows",
    application: { organisation: gitea.org_atlas ?? gitea.org ?? "atlas", repository: gitea.repo_atlas ?? "atlas" },
    syncsExistingApps: gitea.sync_existing_apps ?? false,
    appsOrganisation: gitea.org_cluster ?? "cluster",
    appsRepository: gitea.repo_apps ?? "apps",
    pushEndpoint: gitea.push_endpoint,
  };
}

/** The layers that a retired add-on needs stay, since its data may be on them. */
function phasesOf(file: TopologyFile): Pick<types.Topology, "layers" | "retiredPhases" | "retiredAs" | "addons"> {
  const retired = expandLayers(file.retire ?? [], file.storage?.backend ?? "local-path");
  const layers = file.layers?.length ? file.layers : layersOfProfile(file.catalog?.profile ?? "base");
  const addons = (file.addons ?? []).map(addonOf);
  const needed = addons.flatMap(({ name, needs }) => (retired.includes(name) ? needs : []));
  const renamed = addons.flatMap(({ name, formerly = [] }) =>
    retired.includes(name) ? formerly.map((former) => [former, name]) : [],
  );
  return {
    layers: [...layers, ...needed.filter((need) => LAYER_NAMES.includes(need))],
    retiredPhases: retired.length > 0 ? retired : undefined,
    retiredAs: renamed.length > 0 ? Object.fromEntries(renamed) : undefined,
    addons: addons.filter(({ name }) => !retired.includes(name)),
  };
}

function kindOf({ target_kind, catalog }: TopologyFile): types.Kind {
  if (target_kind) return target_kind === "prod" ? "prod" : "bench";
  return catalog?.terrain === "local" ? "bench" : "prod";
}

const asRange = (source: string): string => (source.includes("/") ? source : `${source}/32`);

/** Applies every default and resolves every old spelling. The rules judge the result. */
export function resolveTopology(file: TopologyFile, stack: string, home: string): types.Topology {
  const kind = kindOf(file);
  const driver = file.machines?.driver ?? (kind === "bench" ? "lima" : "existing");
  const supply = driver === "sandbox" ? "bundle" : (file.machines?.supply ?? "internet");
  const nodesWhere = (retired: boolean): types.TopologyNode[] =>
    (file.nodes ?? []).filter(({ retire = false }) => retire === retired).map((entry) => nodeOf(entry, file, home));
  const nodes = nodesWhere(false);
  const exposition = file.exposition?.mode;
  return {
    stack,
    kind,
    disposable: kind === "bench" && file.disposable === true,
    driver,
    supply,
    site: { ...siteOf(file, home), standIns: driver === "sandbox" || (file.site?.stand_ins ?? kind === "bench") },
    nodes,
    retiredNodes: nodesWhere(true),
    ...phasesOf(file),
    kubernetesVersion: resolveVersion(file.kubernetes?.version ?? defaultMinor(supply), supply),
    namedVersion: file.kubernetes?.version,
    ciliumVersion: file.network?.cilium?.version ?? CILIUM_VERSION,
    network: networkOf(file, supply),
    tuning: tuningOf(file),
    storage: storageOf(file, nodes),
    exposition: exposition === "hostport" || exposition === "none" ? exposition : "nodeport",
    allowFrom: kind === "prod" ? file.exposition?.allow_from?.map(asRange) : undefined,
    openEndpoints: file.exposition?.open ?? [],
    persistence: file.persistence?.mode ?? "full",
    databaseBackupDays: file.persistence?.database_backup_days,
    hardening: hardeningOf(file, home),
    kubeconfig: expandHome(file.kubeconfig, home),
    gitea: giteaOf(file),
    applications: {
      namespaces:
        file.applications?.namespaces ?? ["ingest", "marts", "serving", "pwa"].map((part) => `citation-${part}`),
      databaseClients: file.applications?.database_clients ?? ["citation-serving"],
      imageBuilders: file.applications?.image_builders ?? [],
    },
    portalAccessHost: file.portal?.access_host,
    chartValues: file.charts ?? {},
    replicas: file.replicas ?? {},
    freshnessDays: file.freshness?.days,
    ...platformSettingsOf(file),
    ...keepingSettingsOf(file, home),
    ...alertSettingsOf(file, home),
  };
}
