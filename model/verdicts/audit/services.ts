import { ok, skip, type Finding } from "../health/live";
import { CANNOT_RUN_IN } from "../../cluster/hardening";
import type { HardeningTag } from "../../topology/types";
import { DAY_MS, failWith, runUp, type AuditedHost } from "./host-facts";
import { contains } from "../../topology/addresses";

interface HardeningService {
  readonly tag: HardeningTag;
  /** Judges the settings of a service that runs. */
  inspect(host: AuditedHost): Finding;
}

function inspectUpgrades({ facts: { upgradeRebootTime, lastUpgradeDay } }: AuditedHost): Finding {
  const last = lastUpgradeDay === null ? "never" : new Date(lastUpgradeDay * DAY_MS).toISOString().slice(0, 10);
  return ok(`active, ${upgradeRebootTime ? `reboots at ${upgradeRebootTime}` : "never reboots"}, last run: ${last}`);
}

function inspectFirewall({ facts, peers, topology }: AuditedHost): Finding {
  if (!/^Status: active/.test(facts.firewall)) return failWith("the firewall is off", runUp(topology));
  const open = [...facts.firewall.matchAll(/^Anywhere\s+ALLOW(?: IN)?\s+([\d.]+)(\/\d+)?/gm)];
  const shutOut = peers.filter((peer) => !open.some(([, base, bits = "/32"]) => contains(base + bits, peer)));
  if (shutOut.length > 0) return failWith(`no rule lets in the nodes at ${shutOut.join(", ")}`, runUp(topology));
  return ok("active, and open to the other nodes");
}

function inspectDisk({ facts: { diskHealth } }: AuditedHost): Finding {
  if (!diskHealth) return ok("active");
  if (["PASSED", "OK"].includes(diskHealth)) return ok("active, and the metadata disk is healthy");
  return failWith(`the metadata disk reports ${diskHealth}`, "replace it: every OSD of the node depends on it");
}

const SERVICES: Readonly<Record<string, HardeningService>> = {
  "unattended-upgrades": { tag: "os", inspect: inspectUpgrades },
  postfix: {
    tag: "alert",
    inspect: ({ facts: { relayHost, rootAlias }, topology }) =>
      relayHost
        ? ok(`active, relays through ${relayHost}, root's mail goes to ${rootAlias || "root"}`)
        : failWith("it has no relay host, so no alert leaves the node", runUp(topology)),
  },
  auditd: {
    tag: "audit",
    inspect: ({ facts: { auditRules }, topology }) =>
      auditRules > 0 ? ok(`active, with ${auditRules} rules`) : failWith("it has no rule", runUp(topology)),
  },
  fail2ban: {
    tag: "detection",
    inspect: ({ facts: { bans }, topology }) => {
      const jails = Object.entries(bans).map(([jail, banned]) => `${jail} (${banned} banned)`);
      return jails.length > 0 ? ok(`active, jails: ${jails.join(", ")}`) : failWith("it has no jail", runUp(topology));
    },
  },
  ufw: { tag: "ufw", inspect: inspectFirewall },
  smartmontools: { tag: "smart", inspect: inspectDisk },
};

/** By unit. A service that the topology does not ask for gets `unasked`, unless it is set to run all the same. */
export function classifyServices(
  host: AuditedHost,
  unasked: (state: string) => Finding | false,
): Record<string, Finding | false> {
  const { enabled, tags } = host.topology.hardening;
  const classify = (unit: string, { tag, inspect }: HardeningService): Finding | false => {
    const service = host.facts.services[unit];
    if (!service) return skip("systemd did not report it");
    const state = service.active ? "active" : service.installed ? "stopped" : "absent";
    const { virtualization } = host.facts;
    const cannotRun = CANNOT_RUN_IN[tag]?.some((kind) => kind === virtualization);
    if (enabled && tags.includes(tag)) {
      if (service.active) return inspect(host);
      if (cannotRun) return skip(`${state}: it can't run in a ${virtualization}`);
      return failWith(`${state}, though the hardening tag ${tag} asks for it`, runUp(host.topology));
    }
    if (service.active || !service.enabled || cannotRun) return unasked(state);
    return failWith("enabled, but stopped", `see \`journalctl -u ${unit}\` on the node, then start or disable it`);
  };
  return Object.fromEntries(Object.entries(SERVICES).map(([unit, service]) => [unit, classify(unit, service)]));
}
