import { z } from "zod";
import { checkedPlans } from "../../components/base/resolve";
import { flow, flowsOf, pods, toDatabase } from "../../components/bricks/flows";
import { networkPoliciesOf } from "../../components/bricks/network-policy";
import { plansOf } from "../../components/catalogue";
import { runTask } from "../../components/runner/lookup";
import { defineTask } from "../../components/runner/task";
import { endpointsOf } from "../../model/contract";
import { layersOn } from "../../model/topology/graph";
import { image } from "../../model/upstream/images";
import type { PhaseDefinition, Task } from "../../model/phase";
import { ownObjects } from "../../model/phase/plan-contents";
import { registerOwn } from "../../model/phase/registry";
import { needsOf } from "../../model/phase/sequence";
import { createProject, succeeds } from "../support/project";
import { topologyOf } from "../support/topology";

const bench = topologyOf({ layers: ["registry"] });
const planWith =
  (...tasks: Task[]) =>
  () => ({ perimeter: {}, steps: [{ kind: "tasks" as const, tasks }], gate: { checks: [], timeoutSeconds: 1 } });
const own = (fields: Partial<PhaseDefinition>) => registerOwn([{ name: "team", plan: planWith(), ...fields }]);

afterEach(() => registerOwn([]));

describe("a project's phase", () => {
  test("comes last with its needs, and is refused if one is not mounted", () => {
    own({ needs: ["registry"] });
    expect(Object.entries(needsOf(bench)).at(-1)).toEqual(["team", ["registry"]]);
    expect(() => checkedPlans(topologyOf())).toThrow("The phase team needs registry, which does not come before it");
  });

  test("that bears a built-in name keeps that one's edges and endpoints", () => {
    own({ name: "registry", needs: ["portal"] });
    expect(needsOf(bench).registry).toEqual(["storage-simple"]);
    expect(ownObjects(checkedPlans(bench).get("registry")!)).toEqual([]);
    expect(endpointsOf(bench).find(({ id }) => id === "registry")?.declared).toBe(true);
  });

  test("can't take the name of another's image or flow", () => {
    own({ images: { gitea: "example.org/gitea:1" }, flows: () => [flow("registry", ["team"], pods("team"))] });
    expect(() => image(bench, "gitea")).toThrow("The image gitea of the phase team is declared twice");
    expect(() => flowsOf(bench)).toThrow("Two flows called registry");
  });

  test("joins a flow as one more sender, and opens nothing by a flow with none", () => {
    own({ flows: () => [toDatabase("team"), flow("nobody", [], pods("team"))] });
    expect(flowsOf(bench).find(({ name }) => name === "postgres")?.from).toContainEqual(pods("team"));
    expect(networkPoliciesOf(bench, "team").map(({ metadata }) => metadata.name)).toEqual([
      "default-deny",
      "postgres-egress",
    ]);
  });

  test("that does not load is left out with a warning", async () => {
    const project = createProject({ index: 'throw new Error("no such vault");' });
    const { stdout, stderr } = await succeeds(project.nestor(["graph", "-s", "sandbox"])).finally(project.remove);
    expect(stderr).toMatch(/own phases are left out.*no such vault/);
    expect(stdout).toContain("registry");
  });
});

describe("a task", () => {
  const greet = defineTask("greet", z.object({ who: z.string() }), async ({ input }) => `hello ${input.who}`);
  const context = { stack: {} as any, phase: "team", log() {}, progress() {} };

  test("that is unknown, or given a wrong input, is refused before the run", () => {
    own({ tasks: [greet], plan: planWith({ name: "a", run: "greet", input: { who: 1 } }) });
    expect(() => checkedPlans(bench)).toThrow(/gives the task greet a wrong input[^]*at who/);
    own({ tasks: [greet], plan: planWith({ name: "a", ...greet.call({ who: "you" }), undo: "gone" }) });
    expect(() => checkedPlans(bench)).toThrow("There is no task called gone");
  });

  test("runs only on an input that fits", async () => {
    own({ tasks: [greet] });
    expect(await runTask("greet", { ...context, input: { who: "you" } })).toBe("hello you");
    expect(() => runTask("greet", { ...context, input: {} })).toThrow("a wrong input");
  });
});

test("the order of the nodes in the file changes no plan", () => {
  const nodes = ["a", "b", "c"].map((name) => ({
    name,
    roles: ["control", "storage"],
    disks: [`vd${name}`, { name: `sd${name}`, role: "metadata" }],
  }));
  const file = {
    machines: { driver: "sandbox" },
    storage: { backend: "ceph" },
    layers: layersOn("ceph"),
    hardening: { enabled: true },
    network: { control_plane_lb: { mode: "keepalived" } },
  };
  const plans = (order: object[]) => JSON.stringify([...plansOf(topologyOf({ ...file, nodes: order }))]);
  expect(plans(nodes.toReversed())).toBe(plans(nodes));
});

test("the applications' namespaces are the site's to name", () => {
  const text = (applications?: object) =>
    JSON.stringify([...plansOf(topologyOf({ layers: ["gitops", "dataops"], applications }))]);
  const ours = text({ namespaces: ["shop"], database_clients: ["till"] });
  expect(text()).toContain("citation-serving");
  expect(ours).not.toContain("citation");
  expect(ours).toContain('"namespace":"shop"');
  expect(ours).toContain('"kubernetes.io/metadata.name":"till"');
});
