// A prod stack of one server, as docs/shipping.md uses it, and as a stranger finds it. The cases run in order.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { stringify } from "yaml";
import { closeConnections } from "../../adapters/hosts/ssh";
import { clusterOf } from "../../adapters/kube/credentials";
import { GiteaApi } from "../../adapters/kube/gitea/api";
import { readKey } from "../../adapters/kube/keys";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { withForwardedPort } from "../../adapters/kube/port-forwards";
import { sourceFolder } from "../../adapters/upstream/sources/cache";
import { taggedImage } from "../../model/upstream/images";
import { sourceOf } from "../../model/upstream/sources";
import { unpackedDebian } from "../../offline/assembled/debian";
import { soon } from "../support/day-two";
import { startHosts, type Hosts } from "../support/hosts";
import { benchOf } from "../support/mounted";
import { createProject, exits, succeeds } from "../support/project";
import { imageArchive } from "../support/push-image";
import { guide } from "../support/shipping-phases";
import { given } from "../support/skip";

jest.setTimeout(600_000);

const PROGRAM = `import { mountStack } from "./components/base/mount";
import { idleArgoCd, noCertManager } from "./test/support/shipping-phases";
export = () => mountStack({ phases: [noCertManager, idleArgoCd] });`;

const project = createProject({ index: PROGRAM });
const env = { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" };
const prod = benchOf(project, "dirqual", env);
const nestor = (line: string) => prod.nestor(...line.split(" "));
const shell = (script: string, options = {}) =>
  execa("bash", ["-ec", script], {
    cwd: project.root,
    env: { ...project.env, ...env, PATH: `${project.root}:${project.env.PATH}`, GIT_TERMINAL_PROMPT: "0" },
    reject: false,
    all: true,
    ...options,
  });
const secret = (namespace: string, name: string, key = "password") =>
  readKey(kubectl, { resource: "secret", namespace, name }, key);
const variable = (name: string) => new RegExp(`^${name}=(.*)`, "m").exec(project.read(".env.nestor"))![1]!;
const giteaUrl = (login: string, repository: string) =>
  `http://${login}${new URL(variable("GITEA_PUSH_URL")).host}/${repository}`;
const asAdmin = (password: string) =>
  new GiteaApi(giteaUrl("", "").slice(0, -1), { username: "atlas-admin", password });
let hosts: Hosts;
let supply: object;
let kubectl: Kubectl;
let access: execa.ExecaChildProcess;

function declare(layers: string[] = [], more = {}) {
  const file = {
    ...supply,
    ssh: { user: hosts.user, key: hosts.key },
    nodes: [{ name: "srv1", roles: ["control", "worker"], address: hosts.addresses.srv1 }],
    network: { cni: "bridge" },
    layers: ["registry", "gitops", "monitoring", ...layers],
    without: ["prometheus", "alertmanager", "node-exporter", "kube-state-metrics", "grafana", "loki", "mailpit"],
    applications: { namespaces: ["app"], image_builders: ["kaniko"] },
    backups: { to: path.join(project.home, "backups"), schedule: "none" },
  };
  project.write("topologies/dirqual.yaml", stringify({ ...file, ...more }));
}

/** What a pod of that namespace gets for a request. */
async function asPodOf(namespace: string, ...request: string[]) {
  const { stdout, stderr } = await kubectl.attempt([
    "exec",
    "-n",
    namespace,
    "client",
    "--",
    "timeout",
    "4",
    "wget",
    "-S",
    "-O-",
    ...request,
  ]);
  return /HTTP\/1.1 (\d+)/.exec(stdout + stderr)?.[1] ?? "no answer";
}

given(
  fs.existsSync(sourceFolder(sourceOf("argo-cd"))),
  "argo-cd in the cache",
  describe,
)("shipping", () => {
  beforeAll(async () => {
    hosts = await startHosts(["srv1"]);
    supply = await hosts.supply(
      ["busybox", "local-path-provisioner", "registry", "gitea", "seaweedfs"].map(taggedImage),
    );
    declare();
    await succeeds(nestor("up --yes"));
    kubectl = await clusterOf(project.stack("dirqual"));
    access = shell(`exec ${guide().access}`);
    await soon(async () => expect(variable("REGISTRY_PUSH")).toMatch(/^127\.0\.0\.1:/));
  });

  afterAll(async () => {
    access?.kill();
    await closeConnections(project.stack("dirqual")).finally(() => hosts?.stop());
    project.remove();
  });

  test("a local image becomes a running pod", async () => {
    const busybox = fs.readFileSync(path.join(await unpackedDebian(() => undefined), "usr/bin/busybox"));
    const command = ["/busybox", "sh", "-c", "echo shipped; exec /busybox sleep 86400"];
    fs.writeFileSync(path.join(project.root, "app.tar"), await imageArchive({ busybox }, command));
    await succeeds(shell(guide().image));
    await soon(async () => expect(await kubectl.run(["logs", "deployment/app"])).toContain("shipped"));
  });

  test("a stray pod reads the registry, and can neither push nor run privileged", async () => {
    const run = (namespace: string, ...flags: string[]) =>
      kubectl.attempt([
        "run",
        "client",
        "-n",
        namespace,
        `--image=${taggedImage("busybox")}`,
        ...flags,
        "--command",
        "--",
        "sleep",
        "86400",
      ]);
    for (const namespace of ["stray", "kaniko"]) await kubectl.run(["create", "namespace", namespace]);
    await soon(async () => expect((await run("stray", "--privileged")).stderr).toContain("violates PodSecurity"));
    for (const namespace of ["stray", "kaniko"])
      await soon(async () => expect((await run(namespace)).exitCode).toBe(0));
    const upload = (service: string) => ["--post-data=x", `http://${service}.registry/v2/app/blobs/uploads/`];
    await soon(async () => expect(await asPodOf("kaniko", ...upload("registry-push"))).toBe("202"));
    await soon(async () => expect(await asPodOf("stray", "http://registry.registry/v2/app/tags/list")).toBe("200"));
    expect(await asPodOf("stray", ...upload("registry"))).toBe("405");
    expect(await asPodOf("stray", ...upload("registry-push"))).toBe("no answer");
  });

  test("GITEA_PUSH_URL pushes to a private repository, which Argo CD's token only reads", async () => {
    await succeeds(
      shell(
        "git init -qb main . && git add Pulumi.yaml && git -c user.name=a -c user.email=a@example.org commit -qm one",
      ),
    );
    await succeeds(shell(guide().push));
    const admin = asAdmin(await secret("gitea", "gitea-admin"));
    expect(await admin.send("GET", "/repos/atlas/atlas")).toMatchObject({ private: true, has_actions: true });
    expect(await admin.send("POST", "/orgs/atlas/repos", { name: "other", private: false })).toMatchObject({
      private: true,
    });
    const argo = `${await secret("argocd", "gitea-repositories", "username")}:${await secret("argocd", "gitea-repositories")}@`;
    const attempts = [
      `git ls-remote --exit-code ${giteaUrl(argo, "atlas/atlas.git")} main`,
      `git ls-remote ${giteaUrl(argo, "atlas/other.git")}`,
      `git push ${giteaUrl(argo, "atlas/atlas.git")} main:mine`,
      `git ls-remote ${giteaUrl("", "atlas/atlas.git")}`,
      `git ls-remote ${variable("GITEA_PUSH_URL").replace(/atlas\.git$/, "other.git")}`,
    ];
    const outcomes = await Promise.all(attempts.map((line) => shell(line)));
    expect(outcomes.map(({ failed }) => failed)).toEqual([false, false, true, true, true]);
    expect((await fetch(giteaUrl("", "explore/repos"))).url).toContain("/user/login");
    expect((await fetch(giteaUrl("", "api/v1/orgs"))).status).toBe(403);
  });

  test("the guide's Application fits its project and the token, and the default project allows nothing", async () => {
    await kubectl.run(["apply", "--validate=strict", "-f", "-"], { input: guide().application });
    const specOf = async (kind: string, name: string) =>
      (await kubectl.get<any>({ resource: `${kind}.argoproj.io`, namespace: "argocd", name })).spec;
    const { source, destination, project: name } = await specOf("application", "app");
    expect((await specOf("appproject", name)).destinations).toContainEqual(destination);
    expect(source.repoURL).toBe(`${await secret("argocd", "gitea-repositories", "url")}atlas/atlas.git`);
    expect(await secret("argocd", "gitea-repositories-3", "url")).toBe("http://gitea-http.gitea/");
    expect(await specOf("appproject", "default")).toEqual({
      sourceRepos: [],
      destinations: [],
      clusterResourceWhitelist: [],
    });
  });

  test("Applications that were left in cluster/apps are named, and applied only when the file says so", async () => {
    const admin = asAdmin(await secret("gitea", "gitea-admin"));
    await admin.send("POST", "/orgs", { username: "cluster" });
    await admin.send("POST", "/orgs/cluster/repos", { name: "apps", auto_init: true, default_branch: "main" });
    await admin.send("POST", "/repos/cluster/apps/contents/apps/stale.yaml", { content: btoa("kind: Application") });
    declare(["gitops-seed"]);
    expect((await exits(2, nestor("up --yes"))).stderr).toContain("cluster/apps already holds apps/stale.yaml");

    // As Argo CD makes it again, with an Application in it.
    const open = { sourceRepos: ["*"], destinations: [{ server: "*", namespace: "*" }] };
    await kubectl.patch(
      { resource: "appproject.argoproj.io", namespace: "argocd", name: "default" },
      { metadata: { annotations: null }, spec: open },
    );
    await kubectl.patch(
      { resource: "application.argoproj.io", namespace: "argocd", name: "app" },
      { spec: { project: "default" } },
    );
    const token = await secret("gitea", "gitea-push");
    declare(["gitops-seed"], { gitea: { sync_existing_apps: true } });
    expect((await succeeds(nestor("up --yes"))).stderr).toContain("apps/stale.yaml, which Argo CD applies");
    const { spec } = await kubectl.get<any>({
      resource: "appproject.argoproj.io",
      namespace: "argocd",
      name: "default",
    });
    expect(spec).toMatchObject({
      sourceRepos: [expect.stringMatching(/atlas\.git$/)],
      destinations: [{ namespace: "app" }],
    });
    expect(await secret("gitea", "gitea-push")).toBe(token);
  });

  test("after a rotation the old password of Gitea fails, also once an older state is recovered", async () => {
    await succeeds(nestor("backup create --yes"));
    const old = await secret("gitea", "gitea-admin");
    await succeeds(nestor("secrets rotate gitea-admin-password --yes"));
    const now = await secret("gitea", "gitea-admin");
    expect([await asAdmin(old).acceptsLogin(), await asAdmin(now).acceptsLogin()]).toEqual([false, true]);

    await closeConnections(project.stack("dirqual"));
    for (const lost of [".nestor/state/.pulumi", ".nestor/stacks", "Pulumi.dirqual.yaml"])
      fs.rmSync(path.join(project.root, lost), { recursive: true });
    await succeeds(nestor("stack recover --yes"));
    await succeeds(nestor("up --yes"));
    kubectl = await clusterOf(project.stack("dirqual"));
    expect([await secret("gitea", "gitea-admin"), await asAdmin(old).acceptsLogin()]).toEqual([now, false]);
  });

  test("a rotated push token is revoked, and access gives the next", async () => {
    await succeeds(nestor("secrets rotate gitea-push-token --yes"));
    expect((await shell(guide().push)).all).toContain("Authentication failed");
    await succeeds(nestor("access --write-env .env.nestor"));
    await succeeds(shell(guide().push));
  });

  test("SeaweedFS takes its new key, and no longer the old", async () => {
    const key = (name: string) => secret("s3", "seaweedfs-s3", name);
    const [id, old] = [await key("ACCESS_KEY_ID"), await key("ACCESS_SECRET_KEY")];
    await succeeds(nestor("secrets rotate seaweedfs-secret-key --yes"));
    const statuses = await withForwardedPort(
      kubectl,
      { namespace: "s3", target: "service/seaweedfs", port: 8333 },
      async (port) => {
        const curl = `curl -so /dev/null -w '%{http_code}' --aws-sigv4 aws:amz:us-east-1:s3 -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' -K - http://127.0.0.1:${port}/`;
        return [
          (await shell(curl, { input: `user = "${id}:${old}"` })).stdout,
          (await shell(curl, { input: `user = "${id}:${await key("ACCESS_SECRET_KEY")}"` })).stdout,
        ];
      },
    );
    expect(statuses).toEqual(["403", "200"]);
    await succeeds(nestor("preview --detailed-exitcode"));
  });
});
