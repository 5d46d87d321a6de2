// A sandbox that the first release mounted, with the user's phase that its manual shows, meets this release.
import { nameOfUrn } from "../../model/engine/state";
import { sandboxText, up } from "../support/day-two";
import { goBackWithOwnPhase, hasFirstRelease } from "../support/first-release";
import { benchOf, type Bench } from "../support/mounted";
import { bareChanges, pendingActions, targetsOf } from "../support/plans";
import { createProject, succeeds } from "../support/project";

jest.setTimeout(900_000);

const REGISTRY_WRITER = ["create registry/image-pushes-ingress", "create registry/registry-push"];

(hasFirstRelease ? describe : describe.skip)(
  "a user's phase of the first release (needs the repository's history)",
  () => {
    let bench: Bench;
    const token = () => bench.kubectl("get", "secret", "-n", "team", "token", "-o", "jsonpath={.data.token}");
    const otherThanUpdates = async () =>
      (await bareChanges(bench.project, "old"))
        .filter(({ op }) => op !== "update")
        .map(({ op, urn }) => `${op} ${nameOfUrn(urn)}`)
        .sort();
    let tokenBefore: string;

    beforeAll(async () => {
      const project = createProject({ topologies: { old: sandboxText(["cp1"], { layers: ["registry"] }) } });
      bench = benchOf(project, "old");
      const comeForward = await goBackWithOwnPhase(project);
      await up(bench);
      tokenBefore = await token();
      comeForward();
    });

    afterAll(async () => {
      await bench?.tearDown();
      bench?.project.remove();
    });

    test("previews no replacement or deletion, and creates only the registry's writer", async () => {
      expect(await otherThanUpdates()).toEqual(REGISTRY_WRITER);
    });

    test("bare pulumi takes it off and puts it back", async () => {
      await succeeds(bench.pulumi("destroy", "--yes", ...targetsOf("team")));
      await succeeds(bench.pulumi("up", "--yes", ...targetsOf("team")));
      expect(await token()).toBe(tokenBefore);
      expect(await otherThanUpdates()).toEqual(REGISTRY_WRITER);
    });

    test("the commands see it, and have nothing to do for it", async () => {
      expect((await succeeds(bench.nestor("graph"))).stdout).toContain("● team");
      // The nodes move to packages, the storage class lets volumes grow, and the registry gets its writer.
      expect(Object.keys(await pendingActions(bench.project, "old"))).toEqual([
        "bootstrap",
        "storage-simple",
        "registry",
      ]);
    });
  },
);
