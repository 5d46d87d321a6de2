// A sandbox that the first release mounted, with the user's phase that its manual shows, meets this release.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { sandboxText, up } from "../support/day-two";
import { goBackToFirstRelease, hasFirstRelease } from "../support/first-release";
import { benchOf, type Bench } from "../support/mounted";
import { bareChanges, pendingActions, targetsOf } from "../support/plans";
import { createProject, succeeds } from "../support/project";

jest.setTimeout(900_000);

const ofFirstRelease = (file: string) => execa.sync("git", ["show", `943a076:${file}`], { cwd: packageRoot }).stdout;

(hasFirstRelease ? describe : describe.skip)(
  "a user's phase of the first release (needs the repository's history)",
  () => {
    let bench: Bench;
    const token = () => bench.kubectl("get", "secret", "-n", "team", "token", "-o", "jsonpath={.data.token}");
    const otherThanUpdates = async () =>
      (await bareChanges(bench.project, "old"))
        .filter(({ op }) => op !== "update")
        .map(({ op, urn }) => `${op} ${urn}`);
    let tokenBefore: string;

    beforeAll(async () => {
      const project = createProject({ topologies: { old: sandboxText(["cp1"], { layers: ["registry"] }) } });
      bench = benchOf(project, "old");
      const program = /```ts\n(.*?)```/s.exec(ofFirstRelease("docs/library.md"))![1]!;
      const comeForward = await goBackToFirstRelease(project);
      for (const file of ["api/index.cjs", "api/index.ts"]) project.write(file, ofFirstRelease(file));
      project.write("index.ts", program);
      await up(bench);
      tokenBefore = await token();
      comeForward();
      fs.cpSync(path.join(packageRoot, "api"), path.join(project.root, "api"), { recursive: true });
      project.write("index.ts", program);
    });

    afterAll(async () => {
      await bench?.tearDown();
      bench?.project.remove();
    });

    test("previews no replacement, creation or deletion", async () => {
      expect(await otherThanUpdates()).toEqual([]);
    });

    test("bare pulumi takes it off and puts it back", async () => {
      await succeeds(bench.pulumi("destroy", "--yes", ...targetsOf("team")));
      await succeeds(bench.pulumi("up", "--yes", ...targetsOf("team")));
      expect(await token()).toBe(tokenBefore);
      expect(await otherThanUpdates()).toEqual([]);
    });

    test("the commands see it, and have nothing to do for it", async () => {
      expect((await succeeds(bench.nestor("graph"))).stdout).toContain("● team");
      // The nodes move to packages, and the storage class lets volumes grow.
      expect(Object.keys(await pendingActions(bench.project, "old"))).toEqual(["bootstrap", "storage-simple"]);
    });
  },
);
