// The real BuildKit and registry on one sandbox node. The cases run in order.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { withForwardedPort } from "../../adapters/kube/port-forwards";
import { packageRoot } from "../../adapters/system/project";
import { sandboxText, soon, up } from "../support/day-two";
import { benchOf } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";
import { pushImage } from "../support/push-image";
import { guide } from "../support/shipping-phases";

jest.setTimeout(600_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
import { pythonImage } from "./components/bricks/image-builds";
import { builtPhase, idleRunner, noCertManager } from "./test/support/shipping-phases";
const built = builtPhase(pythonImage("six", __dirname + "/six.lock", ["six"]), ["python", "-c", "import six, time; time.sleep(86400)"]);
export = () => mountStack({ phases: [noCertManager, idleRunner, built] });`;

const LOCK = /^six==.*/m.exec(
  fs.readFileSync(path.join(packageRoot, "components/phases/dataops/dagster.lock"), "utf8"),
)![0];
const project = createProject({
  index: PROGRAM,
  topologies: { lab: sandboxText(["cp1"], { layers: ["build"], without: ["argocd"] }) },
});
const bench = benchOf(project, "lab");
const imageOf = () => kubectl.run(["get", "-n", "built", "deployment/built", "-o", "jsonpath={..image}"]);
const inRegistry = <T>(work: (url: string) => Promise<T>) =>
  withForwardedPort(kubectl, { namespace: "registry", target: "service/registry", port: 80 }, (port) =>
    work(`http://127.0.0.1:${port}`),
  );
let kubectl: Kubectl;

beforeAll(async () => {
  project.write("six.lock", LOCK);
  await up(bench);
  kubectl = await clusterOf(project.stack("lab"));
});

afterAll(() => bench.tearDown().finally(project.remove));

test("a built image runs by its digest, which a moved tag and a repair leave as it is", async () => {
  const image = await imageOf();
  const [, tag] = /^registry:80\/six:(.+)@sha256:[0-9a-f]{64}$/.exec(image)!;
  await inRegistry((url) => pushImage(url, "six", tag!, { other: "content" }));
  await kubectl.run(["delete", "-n", "built", "deployment/built"]);
  expect((await up(bench)).stderr).toContain(image);
  expect(await imageOf()).toBe(image);
  await succeeds(bench.nestor("preview", "--detailed-exitcode"));
});

test("the guide's job, in the runner's pod, turns a push into an image and manifests that run", async () => {
  const app = path.join(project.home, "app");
  const pod = {
    apiVersion: "v1",
    kind: "Pod",
    metadata: { name: "app" },
    spec: { containers: [{ name: "app", image: "APP_IMAGE" }] },
  };
  fs.mkdirSync(path.join(app, "deploy"), { recursive: true });
  fs.writeFileSync(path.join(app, "deploy/app.yaml"), JSON.stringify(pod));
  fs.writeFileSync(
    path.join(app, "Dockerfile"),
    'FROM busybox:1.37\nCOPY Dockerfile /\nCMD ["sh", "-c", "cat /Dockerfile; sleep 86400"]\n',
  );
  await succeeds(bench.nestor("access", "--write-env", path.join(app, ".env.nestor")));
  const shell = async (script: string) => (await execa("bash", ["-ec", script], { cwd: app, env: project.env })).stdout;
  await shell(
    "git init -qb main . && git add Dockerfile deploy && git -c user.name=a -c user.email=a@example.org commit -qm one",
  );
  await shell(guide().push);

  // The push token stands for the job's own.
  const { password } = new URL(await shell('. ./.env.nestor; echo "$GITEA_PUSH_URL"'));
  const given = `TOKEN=${password} GITHUB_SERVER_URL=$GITEA_INSTANCE_URL GITHUB_REPOSITORY=atlas/atlas GITHUB_SHA=${await shell("git rev-parse HEAD")}`;
  const input = `${given}\ncd "$(mktemp -d)"\n{\n${guide().job}\n}`;
  await kubectl.run(["exec", "-i", "-n", "gitea-runner", "deployment/gitea-runner", "--", "bash", "-e"], { input });
  const manifest = await shell(
    '. ./.env.nestor; git fetch -q "$GITEA_PUSH_URL" deploy; git show FETCH_HEAD:deploy/app.yaml',
  );
  await kubectl.run(["apply", "-f", "-"], { input: manifest });
  await soon(async () => expect(await kubectl.run(["logs", "app"])).toContain("COPY Dockerfile"));
});

test("the shared BuildKit also pushes under the name that access gives", async () => {
  const build =
    "cd /tmp && printf 'FROM scratch\\nCOPY Dockerfile /\\n' >Dockerfile && buildctl build --frontend dockerfile.v0 " +
    "--local context=. --local dockerfile=. --output type=image,name=registry.registry.svc.cluster.local:80/long:1,push=true";
  await kubectl.run(["exec", "-n", "gitea-runner", "deployment/gitea-runner", "--", "sh", "-c", build]);
  expect(await inRegistry(async (url) => (await fetch(`${url}/v2/long/tags/list`)).json())).toMatchObject({
    tags: ["1"],
  });
});

test("a wheel that is not the lock's fails the build, and the pods stay", async () => {
  const image = await imageOf();
  project.write("six.lock", LOCK.replace(/sha256:\w+/, `sha256:${"0".repeat(64)}`));
  expect((await exits(1, bench.nestor("up", "--yes", "--only", "built"))).stderr).toContain("DO NOT MATCH THE HASHES");
  expect(await imageOf()).toBe(image);
});
