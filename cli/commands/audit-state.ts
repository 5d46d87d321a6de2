import { auditState } from "../../adapters/verdicts/audit/state";
import { plansOf } from "../../components/catalogue";
import { runAudit } from "../verdict-report";
import type { CommandRunner } from "../command";

export const run: CommandRunner = (invocation) =>
  runAudit(invocation, (observer) => auditState(observer, plansOf(observer.stack.topology)));
