// What a plan says before it closes a Gitea or a registry that already runs, from a real API server.
import { builtInPhase } from "../../components/catalogue";
import { taskNamed } from "../../components/runner/lookup";
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject } from "../support/project";
import { workload } from "../support/stand-in-sources";
import { topologyText } from "../support/topology";

jest.setTimeout(180_000);

const project = createProject({ topologies: { lab: topologyText({ layers: ["gitops", "registry"] }) } });
const stack = project.stack("lab");
const object = (kind: string, namespace: string | undefined, name: string, rest = {}) => ({
  apiVersion: "v1",
  kind,
  metadata: { namespace, name },
  ...rest,
});
let server: ApiServer;

function foresee(phase: string, run: string) {
  const tasks = builtInPhase(phase)
    .plan(stack.topology)
    .steps.flatMap((step) => (step.kind === "tasks" ? step.tasks : []));
  return taskNamed(run, phase).foresee!({ stack, phase, input: tasks.find((task) => task.run === run)!.input });
}

beforeAll(async () => {
  server = await startApiServer();
  await server.bind(stack);
  await server.apply(...["gitea", "argocd", "registry"].map((name) => object("Namespace", undefined, name)));
});

afterAll(async () => {
  await server?.stop();
  project.remove();
});

test("Gitea's login is announced once, with each Application that its token would miss", async () => {
  expect(await foresee("gitops", "gitea-access")).toEqual([]);
  const versions = [
    {
      name: "v1alpha1",
      served: true,
      storage: true,
      schema: { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } },
    },
  ];
  const spec = {
    group: "argoproj.io",
    scope: "Namespaced",
    names: { kind: "Application", plural: "applications" },
    versions,
  };
  await server.apply({
    ...object("CustomResourceDefinition", undefined, "applications.argoproj.io", { spec }),
    apiVersion: "apiextensions.k8s.io/v1",
  });
  await server.kubectl.run(["wait", "--for=condition=Established", "crd/applications.argoproj.io"]);
  const application = (name: string, host: string) => ({
    ...object("Application", "argocd", name, { spec: { source: { repoURL: `http://${host}/a/b.git` } } }),
    apiVersion: "argoproj.io/v1alpha1",
  });
  await server.apply(
    application("short", "gitea-http.gitea:80"),
    application("other", "gitea-http-nodeport.gitea:3000"),
  );
  await server.apply({ ...workload("gitea"), metadata: { namespace: "gitea", name: "gitea" } });
  expect(await foresee("gitops", "gitea-access")).toEqual(
    [/asks for a login/, /atlas\/atlas .* private/, /Application other gets no token/].map((line) =>
      expect.stringMatching(line),
    ),
  );
  await server.apply(object("Secret", "gitea", "gitea-push"));
  expect(await foresee("gitops", "gitea-access")).toEqual([]);
});

test("the registry's closing is announced once, and refused while another Service has the writer's address", async () => {
  const service = (name: string, clusterIP?: string) =>
    object("Service", "registry", name, { spec: { clusterIP, ports: [{ port: 80 }] } });
  await server.apply(service("registry"));
  expect(await foresee("registry", "route-to-registry")).toEqual([
    expect.stringContaining("refuses pushes from now on"),
  ]);
  await server.apply(service("theirs", "10.96.0.13"));
  await expect(foresee("registry", "route-to-registry")).rejects.toThrow("service registry/theirs has 10.96.0.13");
  await server.kubectl.run(["delete", "service", "theirs", "-n", "registry"]);
  await server.apply(service("registry-push", "10.96.0.13"));
  expect(await foresee("registry", "route-to-registry")).toEqual([]);
});
