// A task that builds an image gives later objects its digest, with the real engine and API server.
import { startApiServer, type ApiServer } from "../support/api-server";
import { createProject, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(300_000);

const [IMAGE, DIGEST] = ["registry:80/app:1", `sha256:${"1".repeat(64)}`];
const PROGRAM = `import { z } from "zod";
import { mountStack } from "./components/base/mount";
import { deploymentOf } from "./components/bricks/workload";
import { defineTask } from "./components/runner/task";

const build = defineTask("build", z.void(), async () => JSON.stringify({ "${IMAGE}": "${DIGEST}" }));
const place = { namespace: "default", name: "app" };
const app = deploymentOf({ ...place, image: "${IMAGE}", uid: 1, resources: { cpu: "1", memory: "1Gi", memoryLimit: "1Gi" } });
const gate = (...checks) => ({ checks, timeoutSeconds: 60 });
const empty = (name) => ({ name, plan: () => ({ perimeter: {}, steps: [], gate: gate() }) });
export = mountStack({ phases: [empty("machines"), empty("bootstrap"), { name: "app", tasks: [build], plan: () => ({
  perimeter: { labelled: [{ resource: "deployment.apps" }] },
  steps: [{ kind: "tasks", tasks: [{ name: "build-images", ...build.call(), images: ["${IMAGE}"] }] }, { kind: "objects", objects: [app] }],
  gate: gate({ kind: "exists", object: { resource: "deployment.apps", ...place } }) }) }] });`;

const project = createProject({ index: PROGRAM, topologies: { lab: topologyText() } });
const nestor = (...args: string[]) => succeeds(project.nestor([...args, "-s", "lab"]));
let server: ApiServer;

beforeAll(async () => {
  server = await startApiServer();
  await server.bind(project.stack("lab"));
  await server.addNode("node1");
});

afterAll(async () => {
  await server?.stop();
  project.remove();
});

test("the object has the digest, which is no drift and no secret", async () => {
  await nestor("up", "--yes");
  expect(await server.kubectl.run(["get", "deployment/app", "-o", "jsonpath={..image}"])).toBe(`${IMAGE}@${DIGEST}`);
  await nestor("preview", "--detailed-exitcode");
  await server.kubectl.run(["delete", "deployment/app"]);
  expect((await nestor("preview")).stdout).toContain(`"${IMAGE}@${DIGEST}"`);
});
