// Buckets of Ceph's own S3 daemon go into a real repository, and come back. There is no Rook. The tests run in order.
import execa from "execa";
import { randomBytes } from "node:crypto";
import { sha256 } from "../../model/common/digest";
import { shellCommand } from "../../model/common/shell";
import { startCeph } from "../support/ceph";
import { localBackups, type LocalBackups } from "../support/local-backups";
import { succeeds } from "../support/project";

jest.setTimeout(300_000);

const PORT = 8080;
const LAKE = "lake-5c1f";
const OBJECTS: Record<string, Buffer> = {
  "model/weights.bin": randomBytes(34 << 20),
  "a b+c&d=é%20.txt": Buffer.from("odd"),
  "folder/": Buffer.alloc(0),
  "pg/wals/0000000100000000/000000010000000000000007.gz": Buffer.from("of the copy"),
  "changing.txt": Buffer.from("before"),
};
const AHEAD = "pg/wals/0000000100000000/000000010000000000000008.gz";
let local: LocalBackups;
let ceph: Awaited<ReturnType<typeof startCeph>>;
let admin: (...args: string[]) => execa.ExecaChildProcess;

const keysOf = async (verb: string, user: string) =>
  JSON.parse((await admin("user", verb, `--uid=${user}`, `--display-name=${user}`)).stdout).keys[0];

/** curl signs by itself, apart from the code under test. */
function s3({ access_key, secret_key }: any, where: string, args: string[] = [], input?: Buffer) {
  const signing = [
    "--aws-sigv4",
    "aws:amz:us-east-1:s3",
    "-u",
    `${access_key}:${secret_key}`,
    "-H",
    "x-amz-content-sha256: UNSIGNED-PAYLOAD",
  ];
  const url = `http://127.0.0.1:${PORT}/${where}`;
  const body = input ? ["-X", "PUT", "--data-binary", "@-", "-H", "content-type: text/x-model"] : [];
  return execa("curl", ["-sSf", "--max-time", "30", "--noproxy", "*", ...signing, ...body, ...args, url], {
    input,
    encoding: null,
    stripFinalNewline: false,
  });
}

const inLake = (key: string) => `${LAKE}/${key.split("/").map(encodeURIComponent).join("/")}`;
const bucketsOf = async (id?: string) =>
  Object.fromEntries((await local.open(id)).manifest.buckets.map((it) => [it.name, it]));

beforeAll(async () => {
  [local, ceph] = await Promise.all([localBackups(), startCeph(["n1"])]);
  admin = await ceph.startGateway("datalake", PORT, "--rgw-max-listing-results=5");
  local.program("toolbox", `exec ${shellCommand(ceph.enter)} "$@"`);
  local.answer("cephobjectstores.ceph.rook.io", [{ metadata: { namespace: "rook-ceph", name: "datalake" } }]);
  local.answer("objectbucketclaims.objectbucket.io", [
    { metadata: { namespace: "app", name: "lake" }, spec: { bucketName: LAKE } },
  ]);
  local.answer("service", { spec: { ports: [{ name: "http", targetPort: PORT }] } });
  const status = { phase: "Running", podIP: "127.0.0.1", conditions: [{ type: "Ready", status: "True" }] };
  local.answer("pods", [{ metadata: { namespace: "rook-ceph", name: "rgw" }, spec: { nodeName: "node1" }, status }]);

  const [first, second] = [await keysOf("create", "obc-first"), await keysOf("create", "analyst")];
  await s3(first, LAKE, ["-X", "PUT"]);
  const headers = ["-H", "x-amz-meta-run: 42"];
  for (const [key, content] of Object.entries(OBJECTS)) await s3(first, inLake(key), headers, content);
  await s3(first, inLake(AHEAD), [], Buffer.from("after it"));
  for (const bucket of ["unclaimed", "raw"]) await s3(second, bucket, ["-X", "PUT"]);
  // More than one page of a listing.
  await s3(second, "unclaimed/[0-11]", [], Buffer.from("x"));
  // As Rook shuts the owner out of a bucket that outlives its claim.
  const deny = {
    Effect: "Deny",
    Principal: { AWS: ["arn:aws:iam:::user/analyst"] },
    Action: "s3:*",
    Resource: ["arn:aws:s3:::unclaimed", "arn:aws:s3:::unclaimed/*"],
  };
  await s3(second, "unclaimed?policy=", [], Buffer.from(JSON.stringify({ Version: "2012-10-17", Statement: [deny] })));
  await expect(s3(second, "unclaimed/1")).rejects.toThrow("403");
});

afterAll(async () => {
  await ceph?.stop();
  local?.remove();
});

test("every bucket is copied, with a claim or with none, but for those that are skipped", async () => {
  await succeeds(local.take({ skip: ["bucket:raw"] }));
  expect(await bucketsOf()).toEqual({
    [LAKE]: expect.objectContaining({ owner: "obc-first" }),
    unclaimed: expect.objectContaining({ copy: expect.objectContaining({ bytes: 12 }) }),
  });
  expect((await local.open()).manifest.skipped).toEqual(["bucket:raw"]);
});

test("the next backup reads only the object that has changed", async () => {
  OBJECTS["changing.txt"] = Buffer.from("after");
  await s3(await keysOf("info", "obc-first"), inLake("changing.txt"), [], OBJECTS["changing.txt"]);
  await succeeds(local.take({ skip: ["bucket:raw"], keep: { last: 1 } }));
  expect(Object.values(await bucketsOf()).map(({ copy }) => copy.readBytes)).toEqual([5, 0]);
});

test("into a store that has lost them, a claim's bucket comes back under its new owner, and another under its former one", async () => {
  for (const user of ["obc-first", "analyst"]) await admin("user", "rm", `--uid=${user}`, "--purge-data");
  const owner = await keysOf("create", "obc-second");
  await s3(owner, LAKE, ["-X", "PUT"]);
  const source = await local.open();
  source.manifest.volumes.push({ database: "app/pg", copy: { lastSegment: "000000010000000000000007" } } as any);
  for (const bucket of source.manifest.buckets)
    await local.putBucket(local.stack, source, bucket, bucket.name === LAKE);
  for (const [key, content] of Object.entries(OBJECTS))
    expect(sha256((await s3(owner, inLake(key))).stdout)).toBe(sha256(content));
  expect(String((await s3(owner, inLake("model/weights.bin"), ["-I"])).stdout)).toMatch(
    /^(?=[^]*text\/x-model)(?=[^]*x-amz-meta-run: 42)/,
  );
  await expect(s3(owner, inLake(AHEAD))).rejects.toThrow("404");
  expect(String((await s3(await keysOf("info", "analyst"), "unclaimed/[0-11]")).stdout)).toBe("x".repeat(12));
});

test("a store with no pod fails the backup by its name", async () => {
  local.answer("pods", []);
  expect(await local.take()).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining("the buckets of rook-ceph/datalake: the store has no pod"),
  });
});
