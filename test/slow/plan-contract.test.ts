// The plan is the contract, on a node that runs the pods.
import { clusterOf } from "../../adapters/kube/credentials";
import { sandboxText } from "../support/day-two";
import { benchOf } from "../support/mounted";
import { planContract } from "../support/plan-contract";
import { createProject } from "../support/project";

jest.setTimeout(600_000);

function topology(keys: object, round: number) {
  const node = { name: "cp1", roles: ["control", "worker"], labels: { zone: round < 2 ? "a" : "b" } };
  const kubernetes = { kubelet: { maxPods: round < 2 ? 100 : 120 } };
  return sandboxText([], { layers: ["base"], nodes: [node], kubernetes, ...keys });
}

const project = createProject({ topologies: { lab: topology({}, 0) } });
const bench = benchOf(project, "lab");

afterAll(() => bench.tearDown().finally(project.remove));

planContract({
  project: () => project,
  kubectl: () => clusterOf(project.stack("lab")),
  topology,
  inspect: (phases) =>
    expect(phases.find(({ name }) => name === "bootstrap").diff).toMatchObject([
      { kind: "Node", name: "cp1", fields: [{ path: "metadata.labels.zone", from: "a", to: "b" }] },
      { kind: "Settings", name: "cp1/kubelet", fields: [{ path: "maxPods", from: 100, to: 120 }] },
      { kind: "Settings", name: "site", fields: [{ path: "kubernetes.kubelet.maxPods", from: 100, to: 120 }] },
    ]),
});
