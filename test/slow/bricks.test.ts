// The bricks that we write, really running on one sandbox node. The tests follow one cluster, in order.
import execa from "execa";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { clusterOf } from "../../adapters/kube/credentials";
import { withForwardedPort } from "../../adapters/kube/port-forwards";
import { GiteaApi } from "../../adapters/kube/gitea/api";
import { requireRecord } from "../../adapters/stack/identity-record";
import { digestInRegistry } from "../../components/phases/buildkit/builds";
import { readKey } from "../../adapters/kube/keys";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { unpackedDebian } from "../../offline/assembled/debian";
import { brickProject, eventually, MINUTES } from "../support/brick-project";
import { succeeds } from "../support/project";
import { pushImage } from "../support/push-image";

const project = brickProject();
const nestor = (...args: string[]) => succeeds(project.nestor([...args, "-s", "bricks", "--yes"]));
const secret = (namespace: string, name: string, key: string) =>
  readKey(kubectl, { resource: "secret", namespace, name }, key);
const REPOSITORY = "/repos/atlas/workflows";
let kubectl: Kubectl;
let node: string;

jest.setTimeout(5 * MINUTES);

async function urlOf(namespace: string, service: string) {
  const found = await kubectl.get<any>({ resource: "service", namespace, name: `${service}-nodeport` });
  return `http://${node}:${found.spec.ports[0].nodePort}`;
}

async function giteaAsAdmin() {
  const [url, password] = [await urlOf("gitea", "gitea-http"), await secret("gitea", "gitea-admin", "password")];
  return { url, password, api: new GiteaApi(url, { username: "atlas-admin", password }) };
}

/** With the store's keys, or with none. Returns the body, then the status. */
async function s3(signed: boolean, key: string, ...args: string[]) {
  const credential = (name: string) => secret("s3", "seaweedfs-s3", name);
  const user = `user = "${await credential("ACCESS_KEY_ID")}:${await credential("ACCESS_SECRET_KEY")}"`;
  const signing = ["--aws-sigv4", "aws:amz:us-east-1:s3", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-K", "-"];
  return withForwardedPort(kubectl, { namespace: "s3", target: "service/seaweedfs", port: 8333 }, async (port) => {
    const request = ["-sS", "--noproxy", "*", "-w", " %{http_code}", ...args, `http://127.0.0.1:${port}/${key}`];
    return (await execa("curl", [...(signed ? signing : []), ...request], signed ? { input: user } : {})).stdout;
  });
}

beforeAll(async () => {
  await nestor("up");
  kubectl = await clusterOf(project.stack("bricks"));
  node = requireRecord(project.stack("bricks")).hosts.node1!.address!;
}, 15 * MINUTES);

afterAll(async () => {
  await nestor("destroy");
  project.remove();
}, 5 * MINUTES);

test("a pod pulls an image that was pushed to the registry", async () => {
  const greeting = randomUUID();
  const busybox = fs.readFileSync(path.join(await unpackedDebian(() => undefined), "usr/bin/busybox"));
  expect(await digestInRegistry(kubectl, { name: "greeter", tag: "1" })).toBeUndefined();
  await withForwardedPort(kubectl, { namespace: "registry", target: "service/registry", port: 80 }, (port) =>
    pushImage(`http://127.0.0.1:${port}`, "greeter", "1", { busybox, greeting }),
  );
  expect(await digestInRegistry(kubectl, { name: "greeter", tag: "1" })).toMatch(/^sha256:/);
  expect(await digestInRegistry(kubectl, { name: "greeter", tag: "2" })).toBeUndefined();

  const command = ["--command", "--", "/busybox", "cat", "/greeting"];
  await kubectl.run(["run", "greeter", "--image=registry:80/greeter:1", "--restart=Never", ...command]);
  await eventually(async () => expect(await kubectl.run(["logs", "greeter"])).toBe(greeting));
});

test("SeaweedFS gives back what was put, and only to the holder of the keys", async () => {
  const given = (key: string) => secret("mlflow", "mlflow-s3-creds", key);
  const object = `${await given("BUCKET_NAME")}/model.txt`;
  expect(await given("ACCESS_SECRET_KEY")).toBe(await secret("s3", "seaweedfs-s3", "ACCESS_SECRET_KEY"));
  // Asked before any put, which would create a missing bucket.
  expect(await s3(true, "")).toContain("<Name>mlflow-artifacts</Name>");
  expect(await s3(true, object, "-X", "PUT", "--data-binary", "weights")).toBe(" 200");
  expect(await s3(true, object)).toBe("weights 200");
  expect(await s3(false, object)).toMatch(/AccessDenied.* 403$/s);
});

test("Mailpit takes a mail on its host port and shows it at its node port", async () => {
  const envelope = ["--mail-from", "node@example.org", "--mail-rcpt", "root@example.org"];
  const input = "Subject: Disk is warm\r\n\r\n45 degrees\r\n";
  await execa("curl", ["-sS", "--noproxy", "*", `smtp://${node}:1025`, ...envelope, "-T", "-"], { input });
  const inbox: any = await (await fetch(`${await urlOf("mail", "mailpit")}/api/v1/messages`)).json();
  expect(inbox.messages).toMatchObject([{ Subject: "Disk is warm" }]);
});

test("the admin logs in to Gitea over plain HTTP at its node port", async () => {
  const { url, password } = await giteaAsAdmin();
  const logIn = async (attempt: string) => {
    // Like a browser, curl sends no Secure cookie over HTTP, and follows the redirect to wherever Gitea points.
    const browse = ["-sS", "--noproxy", "*", "-L", "-b", "jar", "-c", "jar", "-w", "\n%{url_effective}"];
    const curl = async (args: string[], input?: string) =>
      (await execa("curl", [...browse, ...args], { cwd: project.home, input })).stdout;
    const token = /name="_csrf" value="(.*?)"/.exec(await curl([`${url}/user/login`]))?.[1] ?? "";
    const form = new URLSearchParams({ _csrf: token, user_name: "atlas-admin", password: attempt });
    await curl(["--data", "@-", `${url}/user/login`], form.toString());
    return (await curl([`${url}/user/settings`])).split("\n").at(-1);
  };
  expect(await logIn("not-the-password")).toContain(`${url}/user/login`);
  expect(await logIn(password)).toBe(`${url}/user/settings`);
});

test("a push to the seeded repository calls Argo CD's address", async () => {
  const { api } = await giteaAsAdmin();
  const files = await api.send<{ name: string }[]>("GET", `${REPOSITORY}/contents`);
  expect(files.map(({ name }) => name)).toEqual(["code-location.yaml", "workspace.yaml"]);
  await api.send("POST", `${REPOSITORY}/contents/notes.txt`, { content: btoa("mine") });
  await eventually(async () =>
    expect(await kubectl.run(["logs", "-n", "argocd", "deployment/argocd-server"])).toContain("/api/webhook"),
  );
});

test("repairs seed a second time with no new commit, and point the node at the registry's new address", async () => {
  const { api } = await giteaAsAdmin();
  const history = () => api.send<{ sha: string }[]>("GET", `${REPOSITORY}/commits`);
  const hooks = () => api.send<{ id: number }[]>("GET", `${REPOSITORY}/hooks`);
  const [commits, [hook]] = [await history(), await hooks()];
  await kubectl.run(["delete", "secret", "-n", "argocd", "argocd-webhook-shared"]);
  await kubectl.run(["delete", "service", "-n", "registry", "registry"]);
  // Its gate holds only when the node reaches the registry by name.
  await nestor("up");
  expect((await hooks()).map(({ id }) => id > hook!.id)).toEqual([true]);
  expect(await history()).toEqual(commits);
});
