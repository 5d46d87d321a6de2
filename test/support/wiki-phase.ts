// The phase that docs/architecture.md adds: an image, a UI, a network flow, a task and a rollback.
import { z } from "zod";
import { clusterOf } from "../../adapters/kube/credentials";
import { exposureOf } from "../../components/bricks/exposure";
import { flow, pods } from "../../components/bricks/flows";
import { serviceOf } from "../../components/bricks/manifests";
import { closedNamespace } from "../../components/bricks/network-policy";
import { deploymentOf, rolledOut } from "../../components/bricks/workload";
import { defineTask } from "../../components/runner/task";
import { image } from "../../model/upstream/images";
import type { PhaseDefinition } from "../../model/phase";

const wiki = { namespace: "wiki", name: "wiki" };
const notice = z.object({ name: z.string() });

const announce = defineTask("announce-wiki", notice, async ({ stack, input }) => {
  const object = { apiVersion: "v1", kind: "ConfigMap", metadata: { namespace: "default", name: input.name } };
  await (await clusterOf(stack)).run(["apply", "-f", "-"], { input: JSON.stringify(object) });
});

const withdraw = defineTask("withdraw-wiki", notice, async ({ stack, input }) => {
  await (await clusterOf(stack)).run(["delete", "configmap", "-n", "default", input.name, "--ignore-not-found"]);
});

export const phase: PhaseDefinition = {
  name: "wiki",
  summary: "The team's pages",
  level: "API",
  images: { wiki: "registry.example.org/team/wiki:1.2.3" },
  tasks: [announce, withdraw],
  maxReplicas: { wiki: 2 },
  endpoints: () => [
    {
      id: "wiki-ui",
      title: "Wiki",
      purpose: "The team's pages",
      namespace: "wiki",
      service: "wiki",
      port: 80,
      protocol: "http",
      target: { selector: { app: "wiki" }, containerPort: 8080 },
      variables: { WIKI_URL: "http://{authority}" },
    },
  ],
  flows: () => [flow("wiki-status", ["wiki"], pods("portal"), 8080)],
  plan(topology) {
    const objects = [
      ...closedNamespace(topology, "wiki"),
      deploymentOf({
        ...wiki,
        image: image(topology, "wiki"),
        uid: 1000,
        replicas: topology.replicas.wiki,
        ports: { http: 8080 },
        resources: { cpu: "10m", memory: "32Mi", memoryLimit: "64Mi" },
      }),
      serviceOf(wiki, "wiki", { http: 80 }),
      ...exposureOf(topology, "wiki-ui").objects,
    ];
    return {
      perimeter: { namespaces: ["wiki"] },
      steps: [
        { kind: "objects", objects },
        { kind: "tasks", tasks: [{ name: "notice", ...announce.call({ name: "wiki-is-up" }, withdraw) }] },
      ],
      gate: { checks: [rolledOut(wiki)], timeoutSeconds: 60 },
    };
  },
};
