import { z } from "zod";
import { COPY_KEY_NAME, copyHolders } from "../../../model/backup/node-copies";
import type { PhaseDefinition } from "../../../model/phase";
import { generatedSecret } from "../../../model/phase/placeholders";
import { SCHEDULE_PHASE } from "../../../model/topology/backups";
import { defineTask } from "../../runner/task";

const schema = z.looseObject({ copyKey: z.string() });

/** Early, so that a phase that keeps failing leaves no node without its timers. */
const install = defineTask("install-schedule", schema, async (context) =>
  (await import("../../../adapters/backup/schedule")).tryToInstallSchedule(context, context.input.copyKey),
);

const finish = defineTask("finish-schedule", schema, async (context) =>
  (await import("../../../adapters/backup/schedule")).finishSchedule(context, context.input.copyKey),
);

const remove = defineTask("remove-schedule", z.void(), async (context) =>
  (await import("../../../adapters/backup/schedule")).removeSchedule(context),
);

export const phase: PhaseDefinition = {
  name: SCHEDULE_PHASE,
  level: "Run",
  holdsNoData: true,
  tasks: [install, finish, remove],
  // A node that can't be given its copy must hold no mount back.
  audited: (topology) => (Object.values(copyHolders(topology)).flat().length > 0 ? [{ kind: "node-copies" }] : []),
  plan(topology) {
    const { schedule, keep, skip, to, endpoint } = topology.backups ?? {};
    // The task is given the topology of the run, and this says when it runs again. The gate notices new keys.
    const input = {
      copyKey: generatedSecret(COPY_KEY_NAME),
      holders: copyHolders(topology),
      backups: schedule && { schedule, keep, skip, to: endpoint && `${endpoint} ${to}` },
    };
    return {
      perimeter: { nodeCleanup: remove.call() },
      steps: [
        { kind: "tasks", tasks: [{ name: "nodes", ...install.call(input), perHost: true }] },
        { kind: "tasks", tasks: [{ name: "first-backup", ...finish.call(input), perHost: true, last: true }] },
      ],
      gate: { checks: [{ kind: "backup-schedule" }], timeoutSeconds: 60 },
    };
  },
};
