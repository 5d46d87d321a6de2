import fs from "node:fs";
import path from "node:path";
import { scheduleHash, schedulePlanOf } from "../../adapters/backup/schedule";
import type { Stack } from "../../adapters/stack";
import { scheduleFiles } from "../../model/backup/schedule";
import { createBench } from "../support/bench";

const backups = { to: "s3://bucket", endpoint: "https://s3.example.org", credentials_file: "keys" };
const bench = createBench({ backups });
const hashOf = (stack: Stack) => scheduleHash(stack, schedulePlanOf(stack));
const writeKeys = (secret: string, comment = "", file = "keys") =>
  fs.writeFileSync(path.join(bench.root, file), `${comment}\nAWS_ACCESS_KEY_ID=a\nAWS_SECRET_ACCESS_KEY=${secret}\n`);

afterAll(() => bench.remove());

test("new S3 keys or another period change what the gate expects of the nodes, and a comment does not", () => {
  writeKeys("first");
  const first = hashOf(bench.stack);
  writeKeys("first", "# of the site");
  expect(hashOf(bench.stack)).toBe(first);
  expect(hashOf(bench.declare({ backups: { ...backups, schedule: "weekly" } }))).not.toBe(first);
  writeKeys("second");
  expect(hashOf(bench.stack)).not.toBe(first);
});

test("with keys of their own, the nodes get neither the operator's nor a rule to remove backups by", () => {
  writeKeys("erases");
  writeKeys("adds", "", "node-keys");
  const settingsOf = (stack: Stack) => {
    const files = scheduleFiles("node1", { ...schedulePlanOf(stack), peers: [], keys: { ssh: "", copies: "" } });
    const { env, keep } = JSON.parse(files.find((file) => file.path.endsWith("settings.json"))!.content!);
    return [env.AWS_SECRET_ACCESS_KEY, keep?.last];
  };
  expect(settingsOf(bench.stack)).toEqual(["erases", 3]);
  const apart = bench.declare({ backups: { ...backups, node_credentials_file: "node-keys" } });
  expect(settingsOf(apart)).toEqual(["adds", undefined]);
});
