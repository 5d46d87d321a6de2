import { drain } from "../../adapters/cluster/drain";
import { startApiServer } from "../support/api-server";
import { topologyOf } from "../support/topology";

jest.setTimeout(120_000);

test("a drain gives up at kubernetes.drain_timeout, names that key, and lets the node take pods again", async () => {
  const server = await startApiServer();
  try {
    await server.addNode("node1");
    // No kubelet ends this pod.
    const spec = { nodeName: "node1", containers: [{ name: "slow", image: "none" }] };
    await server.apply({ apiVersion: "v1", kind: "Pod", metadata: { name: "slow", namespace: "default" }, spec });
    const stack = { topology: topologyOf({ kubernetes: { drain_timeout: "2s" } }) };
    const session = { stack, kubectl: server.kubectl, log() {}, progress() {} } as never;
    await expect(drain(session, "node1", { force: true })).rejects.toThrow(/raise kubernetes.drain_timeout[^]*slow/);
    expect(await server.kubectl.run(["get", "node", "node1"])).not.toContain("SchedulingDisabled");
  } finally {
    await server.stop();
  }
});
