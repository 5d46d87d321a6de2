// The keys that mark nodes and tune the cluster.
import { z } from "zod";
import { DNS_NAME, isDiallable, isHostAndPort, isIp, isIpv4, isIpv6Range, spanOf } from "../topology/addresses";
import { parseTaint } from "../topology/tuning";
import * as is from "./fields";

const NAME_PART = /^[a-z0-9]([\w.-]{0,61}[a-z0-9])?$/i;
/** The API's own name must fit in front of it. */
const LONGEST_DOMAIN = 253 - "kubernetes.default.svc.".length;
const EFFECTS = ["NoSchedule", "PreferNoSchedule", "NoExecute"];

const isDomain = (text: string): boolean => text.length <= 253 && DNS_NAME.test(text) && !/^[\d.]+$/.test(text);
const isLabelValue = (text: string): boolean => text === "" || NAME_PART.test(text);

export function isLabelKey(text: string): boolean {
  const [name = "", prefix = "none", ...more] = text.split("/").reverse();
  return NAME_PART.test(name) && prefix.length <= 253 && DNS_NAME.test(prefix) && more.length === 0;
}

function isTaint(text: string): boolean {
  const { key, value = "", effect } = parseTaint(text);
  return isLabelKey(key) && isLabelValue(value) && EFFECTS.includes(effect);
}

function isDnsServer(text: string): boolean {
  return isIp(text) ? isDiallable(text) : isIpv4(text.replace(/:\d+$/, "")) && isHostAndPort(text);
}

const SCALARS = ["string", "number", "boolean"];

export const nodeMarkKeys = {
  labels: is
    .mapping(
      is
        .text(
          "up to 63 letters, digits, dashes, dots and underscores, with a letter or digit at each end",
          isLabelValue,
        )
        .meta({ type: SCALARS }),
    )
    .describe("Its labels. Those that others put there stay."),
  taints: is
    .words(is.text(`key=value:effect or key:effect, where the effect is one of ${EFFECTS.join(", ")}`, isTaint))
    .describe("Its taints, such as `gpu=true:NoSchedule`."),
};

const args = is
  .mapping(is.oneOrMore(is.text("one line of text", /^\P{Cc}*$/u)).meta({ type: [...SCALARS, "array"] }))
  .describe("Its flags, by name. A file that one names is copied to the control nodes.");

export const kubernetesKeys = {
  dedicated_control_nodes: is.flag.describe("Taints the control nodes that lack the role `worker`. Default: false."),
  drain_timeout: is.duration.describe("How long a node's pods get to leave. Default: 5m."),
  parallel_upgrades: is.integer(1, 1000).describe("How many workers are upgraded at once. Default: 1."),
  api_server: is.section({
    args,
    extra_sans: is
      .words(
        is.text("an IP address or a lower-case host name", (text) => isIp(text) || isDomain(text.replace(/^\*\./, ""))),
      )
      .describe("More names and addresses for its certificate."),
  }),
  controller_manager: is.section({ args }),
  scheduler: is.section({ args }),
  kubelet: is.mapping(z.unknown()).describe("Fields of KubeletConfiguration, such as `maxPods`, for every node."),
};

export const networkKeys = {
  pod_cidr_v6: is
    .text("an IPv6 range of /48 to /64 in lower case, such as fd00:10:244::/56", (text) => isIpv6Range(text, 48, 64))
    .describe("With `service_cidr_v6`, makes the cluster dual stack. Needs Cilium."),
  service_cidr_v6: is
    .text("an IPv6 range of /108 to /124 in lower case, such as fd00:10:96::/112", (text) =>
      isIpv6Range(text, 108, 124),
    )
    .describe("Both are fixed once the cluster is created."),
  cluster_domain: is
    .text(
      `a lower-case domain of up to ${LONGEST_DOMAIN} characters, such as k8s.example.org`,
      (text) => isDomain(text) && text.length <= LONGEST_DOMAIN,
    )
    .describe("Fixed once the cluster is created. Default: cluster.local."),
  upstream_dns: is
    .words(is.text("an IP address of one machine, or an IPv4 address with its port", isDnsServer))
    .describe("Where cluster DNS sends other names. Default: the nodes' own resolvers."),
  ntp_servers: is.words(is.host).describe("The nodes' time servers. Default: those that they have."),
  mtu: is.integer(1280, 65520).describe("That of the network between the nodes, as pods are to use it."),
  load_balancer: is.section({
    pool: is
      .words(is.text("IPv4 addresses, such as 192.0.2.200-192.0.2.220 or 192.0.2.192/28", (text) => !!spanOf(text)))
      .describe("Free addresses of the nodes' network, for Services of type LoadBalancer. Needs Cilium."),
    interface: is.networkInterface.describe("Where they are announced. Default: on each that Cilium uses."),
  }),
};
