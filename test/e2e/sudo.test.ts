// A project that belongs to an ordinary user, who runs some commands under sudo.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { handBack } from "../../adapters/system/sudo";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

const NOBODY = 65534;
const project = createProject();
const at = (...parts: string[]) => path.join(project.root, ...parts);
const ownerOf = (file: string) => fs.lstatSync(file).uid;
/** The project's node_modules is a link to the checkout's. */
const packagesOwner = ownerOf(at("node_modules/yaml"));
const underSudo = { env: { SUDO_UID: `${NOBODY}`, SUDO_GID: `${NOBODY}`, SUDO_USER: "nobody" } };
/** It may read the checkout's packages and Node.js wherever they are, and write only what is its own. */
const AS_OWNER = [
  ...[`--reuid=${NOBODY}`, `--regid=${NOBODY}`, "--clear-groups", "--securebits=+no_setuid_fixup"],
  ...["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"],
];
const asOwner = (...args: string[]) =>
  execa("setpriv", [...AS_OWNER, "./nestor", ...args], {
    cwd: project.root,
    env: project.env,
    reject: false,
    all: true,
  });

beforeAll(() => execa("chown", ["-hR", `${NOBODY}:${NOBODY}`, path.dirname(project.root)]));
afterAll(project.remove);

test("what a run under sudo makes is the owner's, and root's own file stays root's", async () => {
  project.write("secret", "root's");
  fs.utimesSync(at("secret"), 0, 0);
  project.write(".git/index", "");
  project.write("artifacts/ansible/callback_plugins/__pycache__/other.pyc", "");
  await succeeds(project.nestor(["stack", "select", "sandbox"], underSudo));
  expect((await execa("find", [project.root, "-user", "0"])).stdout).toBe(at("secret"));
  expect(ownerOf(at("node_modules/yaml"))).toBe(packagesOwner);
  await succeeds(asOwner("stack", "select", "banc"));
});

test("under sudo, ~ is the user's home, and the places that the topology names go back to them", async () => {
  const home = at("../their home");
  const written = [`${home}/.kube/lab`, `${home}/pulumi/.pulumi/meta.yaml`, at("kept/lab/config")];
  for (const file of [...written, `${home}/policy.yaml`]) {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, "{}\n");
  }
  project.write(".tools/bin/getent", `#!/bin/sh\necho 'nobody:x:${NOBODY}:${NOBODY}::${home}:/bin/sh'\n`);
  fs.chmodSync(at(".tools/bin/getent"), 0o755);
  const named = { kubeconfig: "~/.kube/lab", backend: { url: "file://~/pulumi" }, backups: { to: "kept" } };
  const kubernetes = { api_server: { args: { "audit-policy-file": "~/policy.yaml" } } };
  project.write("topologies/lab.yaml", topologyText({ ...named, kubernetes }));

  await succeeds(project.nestor(["stack", "validate", "-s", "lab"], underSudo));
  expect([...written, `${home}/.kube`, at("kept")].map(ownerOf)).toEqual(Array(5).fill(NOBODY));
  expect(ownerOf(`${home}/policy.yaml`)).toBe(0);
});

test("files that root left are refused with a chown that works", async () => {
  project.write(".nestor/stacks/sandbox/history.jsonl", "");
  const { all } = await exits(1, asOwner("history", "-s", "sandbox"));
  expect(all).toContain(".nestor/stacks");
  await execa("sh", ["-c", /sudo (chown .*)/.exec(all!)![1]!]);
  await succeeds(asOwner("history", "-s", "sandbox"));
});

test("the cache goes back to the user, but for the nodes' root filesystems and a folder outside their home", () => {
  const { home } = project;
  const [cache, state, outside] = [`${home}/.cache/nestor`, `${home}/.local/state/nestor`, `${home}-other/nestor`];
  const theirs = [`${cache}/tools/kubectl-1/kubectl`, `${state}/sandboxes/1/id_ed25519`];
  const roots = [`${cache}/tools/debian-1/root/sudo`, `${state}/sandboxes/1/nodes/cp1/upper/sudo`, `${outside}/file`];
  for (const file of [...theirs, ...roots]) {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, "");
  }
  handBack({ uid: NOBODY, gid: NOBODY, home }, project.root, [cache, state, outside]);
  expect([...theirs, `${home}/.cache`, `${home}/.local`].map(ownerOf)).toEqual(Array(4).fill(NOBODY));
  expect(roots.map(ownerOf)).toEqual([0, 0, 0]);
});
