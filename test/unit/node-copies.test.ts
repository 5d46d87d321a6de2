// The real scripts and OpenSSL, with folders for nodes.
import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { decryptControlPlane, decryptState, encryptState } from "../../adapters/backup/encryption";
import { packageRoot } from "../../adapters/system/project";
import { copyHolders, storedCopies } from "../../model/backup/node-copies";
import { survivorsAmong } from "../../model/backup/restorable";
import { sha256 } from "../../model/common/digest";
import { sequenceOf } from "../../model/phase/sequence";
import { topologyOf } from "../support/topology";

jest.setTimeout(60_000);

const SCRIPTS = path.join(packageRoot, "artifacts/backup");
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-copies-"));
const inside = (...names: string[]) => path.join(folder, ...names);
const held = (node: string) => (fs.existsSync(inside(node)) ? fs.readdirSync(inside(node)).sort() : []);
const servers = (...roles: string[]) => {
  const nodes = roles.map((role, at) => ({ name: `n${at}`, roles: [role], address: `192.0.2.${at + 1}` }));
  const isHa = roles.filter((role) => role === "control").length > 1;
  const network = isHa ? { control_plane_lb: { mode: "external", vip: "192.0.2.99" } } : {};
  return topologyOf({ target_kind: "prod", nodes, network, layers: [] });
};

/** part.py's `keep-copy`, into the folder of that name. */
const KEEP = `import json, sys; sys.path.insert(0, "${SCRIPTS}"); import part
part.COPIES = sys.argv[1]; part.keep_copy(json.loads(sys.argv[2]))`;
const keeping = (node: string) => ["python3", "-Bc", KEEP, inside(node)];

function send(holders: Record<string, string[]>, archive = "printf 'the archive'") {
  fs.writeFileSync(inside("key"), "a key");
  fs.writeFileSync(inside("part"), `case $1 in *survey*) echo '{"version": "1"}';; *) ${archive};; esac`);
  const nodes = Object.fromEntries(Object.entries(holders).map(([name, ssh]) => [name, { ssh }]));
  const settings = {
    controls: ["cp"],
    nodes: { cp: { ssh: ["sh", "-c"], part: `sh ${inside("part")}` }, ...nodes },
    copies: { keyFile: inside("key"), holders: Object.keys(holders) },
  };
  fs.writeFileSync(inside("settings"), JSON.stringify(settings));
  return execa("python3", [`${SCRIPTS}/send-copy.py`, inside("settings")], { reject: false });
}

afterAll(() => fs.rmSync(folder, { recursive: true }));

test("each control node of production has two holders, workers first, and a bench or one server has no phase", () => {
  expect(copyHolders(servers("control", "worker", "worker", "worker"))).toEqual({ n0: ["n1", "n2"] });
  expect(copyHolders(servers("control", "control", "control", "worker"))).toEqual({
    n0: ["n3", "n1"],
    n1: ["n3", "n0"],
    n2: ["n3", "n0"],
  });
  const bench = topologyOf({ storage: { backend: "ceph" } });
  const phases = [servers("control", "worker"), servers("control"), bench].map((it) => sequenceOf(it).at(-1));
  expect(phases.map((name) => name === "backup-schedule")).toEqual([true, false, false]);
});

test("a copy reaches each holder that answers, opens with its key alone, and shows one changed bit", async () => {
  const { exitCode, stderr } = await send({ a: ["sh", "-c", "echo no route >&2; exit 255"], b: keeping("b") });
  expect([exitCode, stderr]).toEqual([1, "a got no copy: no route"]);
  expect(storedCopies("b", held("b"))).toHaveLength(1);
  const copy = fs.readFileSync(inside("b", held("b")[0]!));
  expect(decryptControlPlane(copy, "a key")).toEqual({
    survey: '{"version": "1"}',
    archive: Buffer.from("the archive"),
  });
  expect(decryptControlPlane(copy, "another key")).toBeUndefined();
  copy[20]! ^= 1;
  expect(decryptControlPlane(copy, "a key")).toBeUndefined();
});

test("a snapshot that fails halfway, or a copy that is cut on its way, is not kept", async () => {
  expect((await send({ c: keeping("c") }, "printf half; exit 1")).stderr).toContain("No copy was made");
  expect((await send({ c: ["sh", "-c", 'head -c 20 | "$@"', "sh", ...keeping("c")] })).stderr).toContain("damaged");
  expect(held("c")).toEqual([]);
});

test("a holder keeps the newest three and the first of seven days, and those of other control nodes", async () => {
  const days = Array.from({ length: 9 }, (_, n) => `2020010${n + 1}`);
  const names = days.flatMap((day) => ["000000", "010000", "020000"].map((time) => `etcd-${day}-${time}-cp.enc`));
  fs.mkdirSync(inside("d"));
  for (const name of [...names, "etcd-20190101-000000-other-cp.enc"]) fs.writeFileSync(inside("d", name), "");
  const [program = "", ...args] = keeping("d");
  await execa(program, [...args, JSON.stringify({ from: "cp", sha256: sha256("new") })], { input: "new" });
  expect(held("d").slice(0, -1)).toEqual([
    "etcd-20190101-000000-other-cp.enc",
    ...days.slice(3).map((day) => `etcd-${day}-000000-cp.enc`),
    ...names.slice(-2),
  ]);
});

test.each([
  [{ do: "control-plane", snapshotScript: "print()" }, "only `nestor`"],
  [{ do: "put-volume", direct: true, path: "/opt/local-path-provisioner/pvc-1" }, "only `nestor`"],
  [{ do: "copy-volume", direct: true, path: "/opt/local-path-provisioner/..", pods: [] }, "not the folder of a"],
  [{ do: "copy-volume", pod: "..", name: "pvc-1", pods: [] }, "not the name of a volume"],
  [{ do: "keep-copy", from: "../cp" }, "not the name of a node"],
])("another node can't ask for %j", async (request, cause) => {
  const asked = execa("python3", ["-B", `${SCRIPTS}/part.py`, "--restricted", JSON.stringify(request)], { input: "" });
  await expect(asked).rejects.toMatchObject({ stderr: expect.stringContaining(cause) });
});

test("the copy of the state opens with the passphrase alone", () => {
  const copy = encryptState("the state", "a passphrase");
  expect([decryptState(copy, "a passphrase"), decryptState(copy, "another")]).toEqual(["the state", undefined]);
});

test("only the stack's own workers that are in the cluster survive a restore", () => {
  const record: any = { stack: "test", id: "0123456789abcdef" };
  const host = (node: string, runsKubernetes = true, marker = "test 0123456789abcdef") => ({
    node,
    marker,
    runsKubernetes,
  });
  const hosts = [host("n0"), host("n1"), host("n2", false), host("n3", true, "")];
  expect(survivorsAmong(servers("control", "worker", "worker", "worker"), record, hosts)).toEqual([host("n1")]);
});
