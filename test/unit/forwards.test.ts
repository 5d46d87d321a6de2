import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { withForwardedPort } from "../../adapters/kube/forwarded-port";
import { Kubectl } from "../../adapters/kube/kubectl";
import { ServiceForwards } from "../../adapters/kube/service-forwards";
import { isAlive } from "../../adapters/system/liveness";
import { attempt } from "../../adapters/system/process";
import { toolPath } from "../../adapters/system/project";

const root = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-forwards-"));
const kubectl = new Kubectl({ kubeconfig: "none", context: "none" }, root);
const log = path.join(root, "calls");
const calls = () => fs.readFileSync(log, "utf8").trim().split("\n");
const pidOf = (call = "") => Number.parseInt(call);

async function until(holds: () => boolean) {
  while (!holds()) await new Promise((resolve) => setTimeout(resolve, 20));
}

beforeEach(() => {
  const standIn = toolPath("kubectl", root);
  fs.mkdirSync(path.dirname(standIn), { recursive: true });
  const script = `#!/bin/sh\necho "$$ $*" >>${log}\necho "Forwarding from 127.0.0.1:4242 -> 80"\nexec sleep 30\n`;
  fs.writeFileSync(standIn, script, { mode: 0o755 });
  fs.writeFileSync(log, "");
});
afterAll(() => fs.rmSync(root, { recursive: true }));

test("a forwarded port lasts as long as its work", async () => {
  const target = { namespace: "a", target: "deployment/web", port: 80 };
  expect(await withForwardedPort(kubectl, target, async (port) => port)).toBe(4242);
  expect(calls()).toEqual([expect.stringMatching(/-n a --address 127.0.0.1 deployment\/web :80$/)]);
  expect(isAlive(pidOf(calls()[0]))).toBe(false);
});

test("a Service's forward comes back on its port, and closing it ends no other program", async () => {
  const forwards = new ServiceForwards(kubectl);
  expect(await forwards.open({ namespace: "a", service: "web", port: 80 })).toEqual({ host: "127.0.0.1", port: 4242 });
  process.kill(pidOf(calls()[0]));
  await until(() => calls().length === 2);
  expect(calls()[1]).toMatch(/service\/web 4242:80$/);

  const bystander = attempt("sleep", ["0.3"]);
  forwards.close();
  await until(() => !isAlive(pidOf(calls()[1])));
  expect((await bystander).exitCode).toBe(0);
});
