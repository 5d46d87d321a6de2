import type { Check } from "../model/checks";
import type { PhaseDefinition } from "../model/phase";
import type { HardeningTag } from "../model/topology/types";

const active = (unit: string): string => `systemctl is-active ${unit}`;

/** For each tag, what must hold, and the line of shell that tells. */
const PROOFS: Readonly<Record<HardeningTag, readonly [string, string]>> = {
  os: [
    "security updates install themselves",
    `${active("unattended-upgrades")} && apt-config dump APT::Periodic::Unattended-Upgrade | grep '"1"'`,
  ],
  alert: ["postfix runs, with a relay", `${active("postfix")} && postconf -h relayhost | grep .`],
  audit: [
    "auditd runs with rules or, in a container, has them",
    "if systemd-detect-virt -qc; then test -s /etc/audit/rules.d/50-nestor.rules; " +
      `else ${active("auditd")} && auditctl -l | grep -c ^-; fi`,
  ],
  detection: ["fail2ban watches sshd", "fail2ban-client status sshd"],
  smart: [
    "smartd runs or, on a virtual machine, has its schedule",
    `grep -c '^DEVICESCAN.* -s ' /etc/smartd.conf && { systemd-detect-virt -q || ${active("smartmontools")}; }`,
  ],
  ufw: ["the firewall is on", "LC_ALL=C ufw status | grep 'Status: active'"],
  upgrade: ["Debian was upgraded", "test -e /etc/nestor/hardening/upgrade.json"],
};

function checkOf(tag: HardeningTag): Check {
  const [description, line] = PROOFS[tag];
  return { kind: "on-nodes", description, command: ["sh", "-c", line] };
}

export const phase: PhaseDefinition = {
  name: "hardening",
  plan({ hardening, nodes, network }) {
    // The task reads the topology itself, and this only says when it runs again. State holds no path.
    const { tags, relayPasswordFile, ...settings } = hardening;
    const input = {
      ...settings,
      tags: tags.toSorted(),
      hasRelayPassword: relayPasswordFile !== undefined,
      control: nodes.flatMap(({ name, roles }) => (roles.includes("control") ? name : [])).sort(),
      balancer: network.balancer,
    };
    return {
      perimeter: { nodeCleanup: { run: "unharden-hosts" } },
      steps: [{ kind: "tasks", tasks: [{ name: "hosts", run: "harden-hosts", input, perHost: true }] }],
      gate: { checks: input.tags.map(checkOf), timeoutSeconds: 60 },
    };
  },
};
