import { z } from "zod";
import { hardenHosts, unhardenHosts } from "../../../adapters/cluster/hardening";
import { rebootTimes, UPDATE_WINDOW } from "../../../model/cluster/timetable";
import { digestOf } from "../../../model/common/digest";
import type { Check } from "../../../model/phase/checks";
import type { PhaseDefinition } from "../../../model/phase";
import { defineTask } from "../../runner/task";
import { HARDENING_TAGS, type HardeningTag } from "../../../model/topology/types";

/** The role `hardening` installs it. */
const PROGRAM = "/usr/local/sbin/hardening-check";

/** For each tag, what must hold, and the command that tells. The words are also the check's id. */
const CHECKS: Readonly<Record<HardeningTag, readonly [string, readonly string[]]>> = {
  os: ["security updates install themselves", [PROGRAM, "os"]],
  alert: ["postfix runs, with a relay", [PROGRAM, "alert"]],
  audit: ["auditd runs with rules or, in a container, has them", [PROGRAM, "audit"]],
  detection: ["fail2ban watches sshd", ["fail2ban-client", "status", "sshd"]],
  smart: ["smartd runs or, on a virtual machine, has its schedule", [PROGRAM, "smart"]],
  ufw: ["the firewall is on", [PROGRAM, "ufw"]],
  upgrade: ["Debian was upgraded", ["test", "-e", "/etc/nestor/hardening/upgrade.json"]],
};

const TIMED: readonly HardeningTag[] = ["os", "smart"];

function checkOf(tag: HardeningTag): Check {
  const [description, command] = CHECKS[tag];
  return { kind: "on-nodes", description, command };
}

const harden = defineTask("harden-hosts", z.looseObject({ tags: z.array(z.enum(HARDENING_TAGS)) }), hardenHosts);
const unharden = defineTask("unharden-hosts", z.void(), unhardenHosts);

export const phase: PhaseDefinition = {
  name: "hardening",
  level: "Run, but for auditd and smartd",
  tasks: [harden, unharden],
  plan(topology) {
    const { hardening, nodes, network } = topology;
    // The task is given the topology of the run, and this says when it runs again. State holds no path.
    const { tags, relayPasswordFile, ...settings } = hardening;
    const input = {
      ...settings,
      tags: tags.toSorted(),
      hasRelayPassword: relayPasswordFile !== undefined,
      control: nodes.flatMap(({ name, roles }) => (roles.includes("control") ? name : [])).sort(),
      balancer: network.balancer,
      timetable: tags.some((tag) => TIMED.includes(tag)) ? digestOf([rebootTimes(topology), UPDATE_WINDOW]) : undefined,
    };
    return {
      perimeter: { nodeCleanup: unharden.call() },
      steps: [{ kind: "tasks", tasks: [{ name: "hosts", ...harden.call(input), perHost: true }] }],
      gate: { checks: input.tags.map(checkOf), timeoutSeconds: 60 },
    };
  },
};
