// A new cluster on each minor that upstream maintains. The other suites reach those only by upgrade.
import { resolveVersion } from "../../model/topology/versions";
import { LATER_MINORS } from "../support/by-hand";
import { sandboxText, up, versionsOf } from "../support/day-two";
import { benchOf } from "../support/mounted";
import { checkPolicies } from "../support/policies";
import { createProject, succeeds } from "../support/project";

jest.setTimeout(600_000);

test.each(LATER_MINORS)("%s mounts, enforces policies, and then has nothing to do", async (version) => {
  const lab = sandboxText(["cp1", "node1"], { kubernetes: { version } });
  const bench = benchOf(createProject({ topologies: { lab } }), "lab");
  try {
    await up(bench);
    expect(await versionsOf(bench)).toEqual([resolveVersion(version, "bundle")]);
    await checkPolicies(bench, "node1", "cp1");
    await succeeds(bench.nestor("preview", "--detailed-exitcode"));
  } finally {
    await bench.tearDown().finally(bench.project.remove);
  }
});
