import fs from "node:fs";
import path from "node:path";
import { pendingSchedule, scheduleIsInstalled, wantedStamp } from "../../adapters/backup/schedule";
import { updateRecord } from "../../adapters/stack/identity-record";
import { createBench } from "../support/bench";

const backups = { to: "s3://bucket", endpoint: "https://s3.example.org", credentials_file: "keys" };
const bench = createBench({ backups });
const { stack } = bench;
const writeKeys = (secret: string, comment = "") =>
  fs.writeFileSync(path.join(bench.root, "keys"), `${comment}\nAWS_ACCESS_KEY_ID=a\nAWS_SECRET_ACCESS_KEY=${secret}\n`);

afterAll(() => bench.remove());

test("a schedule that is not installed yet is planned without its keys", () => {
  expect(pendingSchedule(stack)).toBe("the control nodes get a daily schedule");
});

test("new S3 keys are a pending change of a schedule that is installed", async () => {
  await updateRecord(stack, (record) => ({ ...record, fingerprint: "ab" }));
  writeKeys("first");
  fs.writeFileSync(path.join(stack.folder, "backup-schedule"), wantedStamp(stack)!);
  writeKeys("first", "# of the site");
  expect(pendingSchedule(stack)).toBeUndefined();
  writeKeys("second");
  expect([pendingSchedule(stack), scheduleIsInstalled(stack)]).toEqual(["the control nodes get the new S3 keys", true]);
  expect(scheduleIsInstalled(bench.declare({ backups: { ...backups, schedule: "weekly" } }))).toBe(false);
  expect(pendingSchedule(bench.declare({ backups: undefined }))).toBe("the schedule is removed");
});
