// The drains are real. The playbook is a stand-in, which ends only once every node of the batch is running it.
import { startApiServer } from "../support/api-server";
import { viewOf } from "../support/cluster-view";

jest.setTimeout(120_000);

test("the workers of a batch are out together, and all come back", async () => {
  const server = await startApiServer();
  const batch = ["node1", "node2"];
  const cordoned = async () => (await server.kubectl.run(["get", "nodes"])).match(/^\w+(?=.*SchedulingDisabled)/gm);
  const seen: unknown[] = [];
  const waiting: (() => void)[] = [];
  jest.doMock("../../adapters/ansible/run", () => ({
    async runPlaybook(_stack: unknown, _playbook: string, { limit: [name] }: { limit: string[] }) {
      await new Promise<void>((go) => waiting.push(go) === batch.length && waiting.forEach((one) => one()));
      seen.push(await cordoned());
      const patch = JSON.stringify({ status: { nodeInfo: { kubeletVersion: "v1.34.3" } } });
      await server.kubectl.run(["patch", "node", name!, "--subresource=status", "-p", patch]);
    },
  }));
  try {
    const running = ["cp1", ...batch, "node3"];
    for (const name of running) await server.addNode(name, { version: "1.33.4" });
    const view = viewOf({ running });
    const session = { stack: { topology: view.topology }, kubectl: server.kubectl, log() {}, progress() {} };
    await require("../../adapters/cluster/upgrade").upgradeWorkers(session, view, batch);
    expect([seen[0], await cordoned()]).toEqual([batch, null]);
  } finally {
    await server.stop();
  }
});
