import { auditHosts } from "../../adapters/verdicts/audit/hosts";
import { classifyHostSecurity } from "../../model/verdicts/audit/host-security";
import { runAudit } from "../verdict-report";
import type { CommandRunner } from "../command";

export const run: CommandRunner = (invocation) =>
  runAudit(invocation, (observer) => auditHosts(observer, classifyHostSecurity));
