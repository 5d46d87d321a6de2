// Where Alertmanager's alerts go: to Mailpit, and to whoever `alerts` names.
import { proxyFor } from "../../../model/cluster/package-sources/proxy";
import type { Flow } from "../../../model/phase/endpoint";
import { fileText, secretText } from "../../../model/phase/placeholders";
import { greetingOf, type Relay } from "../../../model/topology/alerts";
import type { Topology } from "../../../model/topology/types";
import { flow, named, pods } from "../../bricks/flows";
import { secretOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { MONITORING_NAMESPACE as namespace } from "../../bricks/monitors";
import { SMTP_HOST } from "./mailpit";

/** The chart's values are in plain state, so passwords and URLs are files of this Secret. It is read at each send. */
const SECRET = "alert-receivers";
const FOLDER = `/etc/alertmanager/secrets/${SECRET}`;
const PASSWORD = "smtp-password";
const urlFile = (at: number): string => `webhook-${at + 1}`;

const proxyOf = ({ site }: Topology, url: string): string =>
  proxyFor(site, [".svc", ".cluster.local", ...site.noProxy], url);

function mailTo(to: string, relay: Relay): object {
  const { host, port, from, tls, username } = relay;
  return {
    ...{ to, from, smarthost: `${host}:${port}`, hello: greetingOf(relay), require_tls: tls, send_resolved: true },
    ...(username && { auth_username: username, auth_password_file: `${FOLDER}/${PASSWORD}` }),
  };
}

export function alertmanagerConfig(topology: Topology): object {
  const { relay, addresses = [], webhooks = [] } = topology.alerts ?? {};
  const hooks = webhooks.map((url, at) => ({
    url_file: `${FOLDER}/${urlFile(at)}`,
    ...(proxyOf(topology, url) && { http_config: { proxy_url: proxyOf(topology, url) } }),
  }));
  const inbox = { to: "admin@cluster.local", send_resolved: true };
  const mails = [inbox, ...(relay ? addresses.map((to) => mailTo(to, relay)) : [])];
  return {
    global: { smtp_smarthost: SMTP_HOST, smtp_from: "alertmanager@cluster.local", smtp_require_tls: false },
    route: {
      group_by: ["alertname", "namespace"],
      receiver: "mail",
      // These two always fire, and are not meant for people.
      routes: [{ receiver: "null", matchers: ['alertname =~ "Watchdog|InfoInhibitor"'] }],
    },
    receivers: [
      { name: "null" },
      { name: "mail", email_configs: mails, ...(hooks.length > 0 && { webhook_configs: hooks }) },
    ],
  };
}

export function receiverSpec({ alerts, site }: Topology): object | undefined {
  // Go trusts what is in that folder besides the image's own authorities.
  const trusting = site.caFile && {
    containers: [{ name: "alertmanager", env: [{ name: "SSL_CERT_DIR", value: FOLDER }] }],
  };
  return alerts && { secrets: [SECRET], ...trusting };
}

export function receiverFiles({ alerts, site }: Topology): Brick {
  if (!alerts) return {};
  const { passwordFile } = alerts.relay ?? {};
  const files = {
    ...Object.fromEntries(alerts.webhooks.map((url, at) => [urlFile(at), secretText(url)])),
    ...(passwordFile && { [PASSWORD]: fileText("alerts.smtp.password_file") }),
    ...(site.caFile && { "site-ca.crt": fileText("site.ca_file") }),
  };
  return { steps: [{ kind: "objects", objects: [secretOf({ namespace, name: SECRET }, files)] }] };
}

export function alertFlows(topology: Topology): Flow[] {
  const from = [named(namespace, "alertmanager")];
  const { relay, webhooks = [] } = topology.alerts ?? {};
  const ofHooks = webhooks.map((url) => {
    const { port, protocol } = new URL(proxyOf(topology, url) || url);
    return Number(port || (protocol === "https:" ? 443 : 80));
  });
  const ports = [...(relay ? [relay.port] : []), ...ofHooks];
  // A policy can't name a host, and under Cilium no address block matches a node, on which a relay may run.
  return [
    flow("alert-mail", from, pods("mail"), 1025),
    ...(ports.length > 0 ? [flow("alerts", from, "anywhere", ...ports)] : []),
  ];
}
