// The file as it is written. Descriptions become editors' hints and docs/topology.md.
import { z } from "zod";
import { CILIUM_VERSION } from "../upstream/images/cluster";
import { defaultMinor } from "../topology/support";
import { isCidr, isHostAndPort, isIpv4 } from "../topology/addresses";
import { LAYER_NAMES, PROFILES } from "../topology/graph";
import { addonKeys } from "./addon-keys";
import * as is from "./fields";
import { section } from "./fields";
import { alertKeys } from "./alert-keys";
import { keepingKeys } from "./backup-keys";
import { platformKeys } from "./platform-keys";
import { kubernetesKeys, networkKeys, nodeMarkKeys } from "./tuning-keys";
import { HARDENING_TAGS } from "../topology/types";

/** A key that loads with a warning, and changes nothing. */
function inert(reason: string, schema: z.ZodType = is.anyText): z.ZodType {
  return schema.meta({ deprecated: true, description: reason });
}

/** Each bracket is closed, and each range in one ascends: Rook compiles the pattern, and a node's shell expands it. */
function isDeviceGlob(glob: string): boolean {
  const ranges = [...glob.matchAll(/\[[^\]]*\]/g)].flatMap(([set]) => [...set.slice(1, -1).matchAll(/(.)-(.)/g)]);
  return (
    /^(?!.*\.\.|.*\/$)\/dev\/([\w./:@+*?!-]|\[[\w.:@+!-]+\])+$/.test(glob) &&
    ranges.every(([, first = "", last = ""]) => first <= last)
  );
}

const resources = section({
  cpus: is.integer(1, 1024).describe("On Lima, 2 or more. Default: 4."),
  memory: is.size.describe("On Lima, 4GiB or more. Default: 12GiB."),
  disk: is.size.describe("The system disk. Default: 40GiB."),
});

const ssh = section({
  user: is.text("an account name", /^\w[\w.@-]*$/).describe("An account with passwordless sudo."),
  port: is.port.describe("The SSH port."),
  key: is.filePath.describe("The private key's file."),
  bastion: is
    .text("[user@]host[:port], or for an IPv6 address an alias from your SSH configuration", (text) =>
      isHostAndPort(text.replace(/^\w[\w.-]*@/, "")),
    )
    .describe("A jump host: `[user@]host[:port]`, or an alias from your SSH configuration."),
});

const disk = section({
  name: is.device.describe("`vdb`, or a path. On servers, prefer `/dev/disk/by-id/…`: letters change on reboot."),
  role: is.choice(["data", "metadata"]).describe("Default: data."),
  size: is.size.describe("On a bench. Ceph takes 5GiB or more. Default: 10GiB for data, 5GiB for metadata."),
}).meta({ type: ["object", "string"], required: ["name"] });

const node = section({
  name: is.nodeName.describe("Its name in Kubernetes and in the inventory."),
  roles: is
    .words(is.choice(["control", "worker", "storage"]))
    .describe("Control nodes run workloads too, unless they are dedicated."),
  address: is.sshHost.describe(
    "Where an existing server is reached. Default: its name, through your SSH configuration.",
  ),
  private_address: is.ipv4.describe("Its address in the cluster, on a server that has several."),
  retire: is.flag.describe("Drains the node and takes it out of the cluster. Default: false."),
  resources: resources.describe("Overrides `resources`, key by key."),
  ssh: ssh.describe("Overrides `ssh`, key by key."),
  disks: is.list(is.named(disk)).describe("Raw disks for Ceph. An entry may be a name alone."),
  ...nodeMarkKeys,
  ansible_host: inert("Use `address`."),
}).meta({ required: ["name", "roles"] });

const network = section({
  cni: is.choice(["cilium", "bridge"]).describe("Default: bridge on the sandbox, else cilium."),
  pod_cidr: is.cidr.describe("Default: 10.244.0.0/16."),
  service_cidr: is.cidr.describe("Default: 10.96.0.0/12."),
  egress_probe: is.host.describe(
    "The host on whose port 443 Dagster's egress is verified, or `none`. Default: registry-1.docker.io.",
  ),
  control_plane_endpoint: is.host.describe("The API's name or address, as this machine reaches it."),
  control_plane_port: is.port.describe("The port of an `external` balancer; no effect otherwise. Default: 6443."),
  control_plane_lb: section({
    mode: is
      .choice(["keepalived", "external", "kube-vip-arp", "kube-vip-lb"])
      .describe("The two kube-vip modes mount as keepalived. Default: keepalived."),
    vip: is.ipv4.describe(
      "The API's floating address. A bench derives keepalived's, and an external one that is left out.",
    ),
    ip: is.ipv4.describe("Another spelling of `vip`."),
    interface: is.networkInterface.describe("Default: that of the node's address."),
  }).describe("Required with more than one control node."),
  cilium: section({
    version: is
      .text("a version, such as 1.20.5", /^1\.[1-9]\d*\.(0|[1-9]\d*)$/)
      .describe(`Default: the one that runs, and ${CILIUM_VERSION} on a new cluster.`),
    cluster_name: is.label.describe("The cluster's name in a Cilium mesh."),
    cluster_id: is.integer(0, 255).describe("Its number there."),
    hubble_ui: is.flag.describe("Default: false."),
  }),
  ...networkKeys,
});

const registry = section({
  mirror: is.url.describe("Serves that registry's images, in its place."),
  username: is.text("a login with no colon", /^[^\s:]+$/).describe("The login at the mirror, or else at the registry."),
  password_file: is.filePath.describe("A file that holds the password, which never goes in this one."),
});

const site = section({
  proxy: is.url.describe("The HTTP proxy through which nodes get packages and images."),
  no_proxy: is
    .words(is.text("a host, a domain or a range, such as .example.org", /^\.?\w[\w.-]*(\/\d{1,2})?$/))
    .describe("What is reached without it, besides the nodes and the cluster's own ranges and names."),
  ca_file: is.filePath.describe("Certificates, in PEM, that nodes trust besides Debian's."),
  mirror: is.url.describe("Where nodes reach `nestor mirror serve`. It gives packages, images and sources."),
  stand_ins: is.flag.describe(
    "Accepts a bundle that holds nestor's stand-ins for upstream, and so names its images by tag. Default: true on a bench alone.",
  ),
  apt: section({
    kubernetes: is.url.describe("Stands for `https://pkgs.k8s.io`."),
    containerd: is.url.describe("Stands for `https://download.docker.com/linux/debian`."),
  }),
  registries: is.mapping(registry).describe("By registry, such as `docker.io`."),
});

const hardening = section({
  enabled: is.flag.describe("Adds the phase `hardening`. Default: false."),
  tags: is.words(is.choice(HARDENING_TAGS)).describe("Default: audit, detection."),
  root_mail: is.mailAddress.describe("Who gets root's mail."),
  relay_host: is.hostAndPort.describe("The mail relay of the tag `alert`, as `host[:port]`."),
  relay_user: is.text("a login", /^[\w.+@-]+$/).describe("Turns on SASL and mandatory TLS."),
  relay_password_file: is.filePath.describe("A file that holds that user's password, which never goes in this one."),
  password_max_days: is.integer(1, 99999).describe("Password ageing, for the tag `os`."),
  cluster_cidr: is.cidr.describe("The range that the tag `ufw` lets in on every port."),
  admin_cidr: is.cidr.describe("The range that it lets in on SSH."),
});

const gitea = section({
  ns: is.label.describe("Gitea's namespace. Default: gitea."),
  argocd_ns: is.label.describe("Argo CD's namespace. Default: argocd."),
  admin_user: is.account.describe("Default: atlas-admin."),
  admin_email: is.mailAddress.describe("Default: atlas-admin@example-org.lan."),
  svc: is.url.describe("Gitea's URL inside the cluster. Default: that of its Service."),
  org: is.account.describe("The seeded organisation, and the Argo CD project. Default: atlas."),
  repo: is.account.describe("A bench's toy repository. Default: workflows."),
  org_atlas: is.account.describe("The organisation of your application's repository. Default: that of `org`."),
  repo_atlas: is.account.describe("That repository, which `GITEA_PUSH_URL` names. Default: atlas."),
  org_cluster: is.account.describe("The organisation of prod's app-of-apps. Default: cluster."),
  repo_apps: is.account.describe("Its repository. Default: apps."),
  sync_existing_apps: is.flag.describe("Lets Argo CD apply what that repository held before its seed. Default: false."),
  push_endpoint: is.hostAndPort.describe("Where you push, as `host:port`. Default: Gitea's exposed port."),
  api: inert("nestor finds Gitea's API by itself."),
});

export const topologySchema = section({
  target_kind: is.choice(["prod", "bench", "lima"]).describe("`lima` means bench. Default: prod."),
  disposable: is.flag.describe("Lets a bench be destroyed or rolled back. Default: false."),
  catalog: section({
    terrain: is.choice(["local", "cloud", "baremetal"]).describe("`local` means a bench, and the others prod."),
    profile: is.choice(PROFILES).describe("Stands for `layers` when that is empty. Default: base."),
    topology: inert("A stack is named after its file."),
    arch: inert("Each node reports its own architecture."),
    status: inert("The live cluster says what is built."),
  }),
  machines: section({
    driver: is.choice(["lima", "sandbox", "existing"]).describe("Default: lima on a bench. Prod is always existing."),
    supply: is
      .choice(["internet", "bundle"])
      .describe(
        "With `bundle`, a sandbox's defaults apply: its CNI and its patch versions. `site` says where nodes are supplied from.",
      ),
  }),
  nodes: is.list(node).describe("Up to 1,000, with at least one control node."),
  resources: resources.describe("The size of a bench's machines."),
  ssh: ssh.describe("How existing servers are reached. What is left out comes from your SSH configuration."),
  site: site.describe("Where nodes get packages and images, if not straight from the internet."),
  layers: is.words(is.choice(LAYER_NAMES)).describe("Phases and aliases, in any order. What they need is added."),
  ...addonKeys,
  kubernetes: section({
    version: is.text("a version, such as 1.34 or 1.34.3", /^v?1\.(0|[1-9]\d*)(\.(0|[1-9]\d*))?$/).meta({
      type: ["string", "number"],
      description: `A bare minor stands for a fixed patch. Default: the one that runs, or else ${defaultMinor("internet")} (${defaultMinor("bundle")} from a bundle).`,
    }),
    ...kubernetesKeys,
  }),
  network,
  storage: section({
    backend: is.choice(["local-path", "ceph"]).describe("Default: local-path."),
    class: is
      .text("the name of a storage class", (text) => /^[a-z\d]([a-z\d.-]{0,251}[a-z\d])?$/.test(text))
      .describe("The class of the platform's claims, such as an add-on's. Default: the backend's own."),
    osd_expected: is
      .integer(1, 100_000)
      .describe(
        "The OSDs that Ceph's gate waits for. Default: the declared data disks, else by `disks_per_node`, else 48.",
      ),
    disks_per_node: is.integer(1, 1000).describe("Data disks on each storage node."),
  }),
  ceph: section({
    nvme_block_device: is.device.describe("The metadata device. Default: the first declared metadata disk."),
    data_device_glob: is
      .text("a pattern under /dev, such as /dev/sd[a-l]", isDeviceGlob)
      .describe("The data disks of nodes that declare none."),
  }),
  persistence: section({
    mode: is.choice(["full", "bounded", "ephemeral"]).describe("How long data and backups are kept. Default: full."),
    database_backup_days: is.integer(1, 9999).describe("How long PostgreSQL's backups are kept. Default: by the mode."),
  }),
  exposition: section({
    mode: is
      .choice(["nodeport", "hostport", "none", "gateway", "lb-ipam"])
      .describe("How web interfaces are reached. The last two mount as nodeport. Default: nodeport."),
    allow_from: is
      .words(is.text("an IPv4 range or address, such as 10.0.2.0/24", (text) => isCidr(text) || isIpv4(text)))
      .describe("Who may reach those interfaces, besides the cluster. Nodes with public addresses need it."),
    open: is
      .words(is.text("an endpoint's id, such as mlflow-tracking", /^[\w.-]+$/))
      .describe("The endpoints that get no password from nestor, by their ids in `access`."),
  }),
  hardening,
  kubeconfig: is.filePath.describe(
    "Where `bootstrap` writes the stack's credentials, and `stack adopt` reads them. Default: `.nestor/stacks/<name>/kubeconfig`.",
  ),
  gitea,
  applications: section({
    namespaces: is
      .words(is.label)
      .describe(
        "Where Argo CD may deploy, besides the phases' own. Default: citation-ingest, citation-marts, citation-serving, citation-pwa.",
      ),
    database_clients: is
      .words(is.label)
      .describe("The namespaces that PostgreSQL also lets in. Default: citation-serving."),
    image_builders: is.words(is.label).describe("The namespaces that may also push to the registry."),
  }),
  portal: section({ access_host: is.host.describe("The host in the portal's links. Default: a Ready node.") }),
  charts: is.mapping(is.mapping(z.unknown())).describe("Helm values by chart name, merged over nestor's."),
  replicas: is.mapping(is.integer(1, 1000)).describe("Replica counts by brick name. `nestor scale` writes them."),
  ...platformKeys,
  ...keepingKeys,
  ...alertKeys,
  freshness: section({
    days: is.integer(0, 36_500).describe("The age past which `artifact check-freshness` calls a run stale."),
  }),
  atlas: inert("nestor deploys no application code; Argo CD does.", is.mapping(z.unknown())),
  access: inert("`nestor access` finds the way to each endpoint.", is.mapping(z.unknown())),
  ha: inert("Use `network.control_plane_lb`.", z.unknown()),
  cilium: inert("Use `network.cilium`.", z.unknown()),
}).meta({ title: "nestor topology", required: ["nodes"], patternProperties: { "^x-": {} } });

export type TopologyFile = z.output<typeof topologySchema>;
export type NodeEntry = z.output<typeof node>;
