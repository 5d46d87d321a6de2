import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { ServiceForwards, withForwardedPort } from "../../adapters/kube/port-forwards";
import { Kubectl } from "../../adapters/kube/kubectl";
import { attempt, isAlive } from "../../adapters/system/process";
import { toolPath } from "../../adapters/system/project";

const root = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-forwards-"));
const kubectl = new Kubectl({ kubeconfig: "none", context: "none" }, root);
const log = path.join(root, "calls");
const calls = () => fs.readFileSync(log, "utf8").trim().split("\n");
const pidOf = (call = "") => Number.parseInt(call);

async function until(holds: () => boolean) {
  while (!holds()) await new Promise((resolve) => setTimeout(resolve, 20));
}

function forwardTo(port: number) {
  const standIn = toolPath("kubectl", root);
  fs.mkdirSync(path.dirname(standIn), { recursive: true });
  const script = `#!/bin/sh\necho "$$ $*" >>${log}\necho "Forwarding from 127.0.0.1:${port} -> 80"\nexec sleep 30\n`;
  fs.writeFileSync(standIn, script, { mode: 0o755 });
  fs.writeFileSync(log, "");
}

afterAll(() => fs.rmSync(root, { recursive: true }));

test("a forwarded port lasts as long as its work", async () => {
  forwardTo(4242);
  const target = { namespace: "a", target: "deployment/web", port: 80 };
  expect(await withForwardedPort(kubectl, target, async (port) => port)).toBe(4242);
  expect(calls()).toEqual([expect.stringMatching(/-n a --address 127.0.0.1 deployment\/web :80$/)]);
  expect(isAlive(pidOf(calls()[0]))).toBe(false);
});

test("each client of a Service's forward has a kubectl of its own, and closing it ends no other program", async () => {
  const pod = net.createServer((socket) => socket.on("error", () => undefined).pipe(socket)).listen(0, "127.0.0.1");
  await once(pod, "listening");
  forwardTo((pod.address() as net.AddressInfo).port);
  const failures: string[] = [];
  const forwards = new ServiceForwards(kubectl, (message) => failures.push(message));
  const address = await forwards.open({ namespace: "a", service: "web", port: 80 });
  const echo = async (client: net.Socket) => (client.write("hi"), String(await once(client, "data")));
  const staying = net.connect(address).on("error", () => undefined);
  await echo(staying);
  const leaving = net.connect(address);
  await echo(leaving);
  leaving.resetAndDestroy();
  await until(() => !isAlive(pidOf(calls()[2])));
  expect(await echo(staying)).toBe("hi");

  fs.writeFileSync(toolPath("kubectl", root), "#!/bin/sh\necho no pod >&2; exit 1\n");
  await once(net.connect(address).resume(), "close");
  expect(failures).toEqual([expect.stringMatching(/Cannot reach service\/web in a.*no pod/s)]);

  const bystander = attempt("sleep", ["0.3"]);
  forwards.close();
  await until(() => !isAlive(pidOf(calls()[1])));
  expect((await bystander).exitCode).toBe(0);
  pod.close();
});
