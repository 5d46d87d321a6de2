import { clusterOf } from "../../adapters/kube/credentials";
import { image } from "../../model/upstream/images";
import { soon } from "./day-two";
import type { Bench } from "./mounted";

const namespace = "flows";

/** Two clients on `from` reach a server on `to`. Then a policy names one of them, and the other no longer does. */
export async function checkPolicies({ project, name }: Bench, from: string, to: string) {
  const stack = project.stack(name);
  const kubectl = await clusterOf(stack);
  const apply = (...items: object[]) =>
    kubectl.run(["apply", "-n", namespace, "-f", "-"], {
      input: JSON.stringify({ apiVersion: "v1", kind: "List", items }),
    });
  const pod = (app: string, nodeName: string) => {
    const command = ["sh", "-c", "echo ok >/tmp/index.html; exec httpd -f -p 8080 -h /tmp"];
    const containers = [{ name: app, image: image(stack.topology, "busybox"), command }];
    const spec = { nodeName, containers, terminationGracePeriodSeconds: 0 };
    return { apiVersion: "v1", kind: "Pod", metadata: { name: app, labels: { app } }, spec };
  };
  const service = { apiVersion: "v1", kind: "Service", metadata: { name: "server" } };
  const answers = () =>
    Promise.all(
      ["friend", "stranger"].map(async (client) => {
        const fetch = ["exec", "-n", namespace, client, "--", "timeout", "3", "wget", "-qO-", "http://server:8080/"];
        return (await kubectl.attempt(fetch)).stdout;
      }),
    );

  await kubectl.run(["create", "namespace", namespace]);
  await soon(() => apply(pod("server", to), pod("friend", from), pod("stranger", from)));
  await apply({ ...service, spec: { selector: { app: "server" }, ports: [{ port: 8080 }] } });
  await soon(async () => expect(await answers()).toEqual(["ok", "ok"]));
  const spec = {
    podSelector: { matchLabels: { app: "server" } },
    ingress: [{ from: [{ podSelector: { matchLabels: { app: "friend" } } }] }],
  };
  await apply({ apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", metadata: { name: "friends" }, spec });
  await soon(async () => expect(await answers()).toEqual(["ok", ""]), 30);
  await kubectl.run(["delete", "namespace", namespace, "--wait=false"]);
}
