import type { Verdict } from "../../phase/checks";
import { ok, skip, type Finding } from "../health/live";
import { failWith, runUp, verdictsOf, type AuditedHost } from "./host-facts";
import { classifyCertificates, classifyKubeletCertificate, firstAccess } from "./host-state";
import { classifyServices } from "./services";

const SHOWN_SETTINGS = [
  "passwordauthentication",
  "permitrootlogin",
  "pubkeyauthentication",
  "maxauthtries",
  "allowusers",
  "clientaliveinterval",
  "clientalivecountmax",
];
const NO_AGEING = 99999;

function classifySshd(host: AuditedHost): Finding {
  const { sshd, accountsWithPassword } = host.facts;
  if (!sshd.passwordauthentication) return skip("`sshd -T` printed no settings");
  const settings = SHOWN_SETTINGS.filter((name) => sshd[name]).map((name) => `${name} ${sshd[name]}`);
  const guessable = sshd.passwordauthentication === "yes" ? accountsWithPassword.map(({ name }) => name) : [];
  const faults = [
    ...(guessable.length > 0 ? [`password login is on, and a password is set for ${guessable.join(", ")}`] : []),
    ...(sshd.permitrootlogin === "yes" ? ["root may log in by any means"] : []),
  ];
  const shown = settings.join(", ");
  return faults.length > 0 ? failWith(`${faults.join("; ")} (${shown})`, firstAccess(host)) : ok(shown);
}

function describeAgeing({ facts }: AuditedHost): Finding {
  const accounts = facts.accountsWithPassword.map(
    ({ name, maxDays }) => `${name}: ${maxDays >= NO_AGEING ? "never expires" : `expires after ${maxDays} days`}`,
  );
  return ok(accounts.join(", ") || "no account has a password");
}

export function classifyHostSecurity(host: AuditedHost): Verdict[] {
  const { topology, node, facts } = host;
  const isControl = node.roles.includes("control");
  const flag = (name: string, what: string): Finding =>
    facts.apiServerFlags.includes(name)
      ? ok(`the API server has --${name}`)
      : failWith(
          `${what}: the API server has no --${name}`,
          `${runUp(topology)}, or add it by hand where nestor did not create the cluster`,
        );
  return verdictsOf(`host/${node.name}`, {
    system: ok(`${facts.system}, kernel ${facts.kernel}, up ${Math.floor(facts.uptimeSeconds / 3600)} h`),
    sshd: classifySshd(host),
    passwords: describeAgeing(host),
    ...classifyServices(host, (state) => ok(`${state}; the topology does not ask for it`)),
    "secrets-at-rest": isControl && flag("encryption-provider-config", "Secrets are stored in clear"),
    "api-audit-log": isControl && flag("audit-log-path", "API calls are not logged"),
    certificates: isControl && classifyCertificates(host),
    "kubelet-certificate": classifyKubeletCertificate(host),
  });
}
