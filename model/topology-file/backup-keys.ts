// The keys that say where a stack's state and backups are kept.
import { z } from "zod";
import { BACKUP_PERIOD_HOURS, isBucket, type Backups, type KeepingSettings } from "../topology/backups";
import * as is from "./fields";
import type { Problem } from "./problem";

const DEFAULT_KEEP = { last: 3, daily: 7, weekly: 4, monthly: 6 };
const UNSCHEDULED_MAX_AGE_HOURS = 168;

const backendUrl = is.text(
  "the URL of a Pulumi backend with no password in it, such as s3://bucket/prefix or file:///srv/state",
  (text) =>
    /^(file|s3|gs|azblob|postgres|https?):\/\/(?![^/]*:[^/]*@|.*[?&]password=)\P{Cc}+$/u.test(text) &&
    (/^(file|postgres):/.test(text) || (/^\w+:\/\/[^/?]/.test(text) && URL.canParse(text))),
);
const place = is.text(
  "s3://bucket/prefix, or a folder",
  (text) => /^(s3:\/\/[\w.-]+(\/[\w./-]*)?|(?![\w+]+:|~[^/])\P{Cc}+)$/u.test(text) && is.fitsFileSystem(text),
);
/** What restic's S3 client takes, whatever the server. */
const BUCKET = /^(?!(\d+\.){3}\d+$|.*(\.\.|\.-|-\.))[a-z\d][\w.:-]{1,61}[a-z\d]$/i;
const leftOut = is.text("NAMESPACE/CLAIM or bucket:NAME, such as scratch/cache or bucket:raw-*", (text) =>
  /^([a-z\d*-]+\/[a-z\d.*-]+|bucket:[\w.:*-]+)$/.test(text),
);
const count = is.integer(0, 9999);
const NONE = "none";

export const keepingKeys = {
  backend: is.section({
    url: backendUrl.describe("A Pulumi backend. Default: PULUMI_BACKEND_URL, or else `.nestor/state`."),
  }),
  backups: is
    .orNone(
      is.section({
        to: place.describe("`s3://bucket/prefix`, or a folder. Each stack gets a repository of its name there."),
        endpoint: is.url.describe("The S3 server."),
        credentials_file: is.filePath.describe(
          "Holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, as `NAME=value` lines.",
        ),
        node_credentials_file: is.filePath.describe(
          "Keys that can only add, for the control nodes. `backup create` then removes old backups, and the nodes don't.",
        ),
        schedule: is
          .choice(["hourly", "daily", "weekly", "none"])
          .describe("When the control nodes take one. Default: daily to S3, none to a folder."),
        keep: is.section({
          last: is.integer(1, 9999).describe("The newest backups. Default: 3."),
          daily: count.describe("Days whose last backup is kept. Default: 7."),
          weekly: count.describe("Weeks. Default: 4."),
          monthly: count.describe("Months. Default: 6."),
        }),
        skip: is
          .list(leftOut)
          .describe("What no backup holds, on purpose: `NAMESPACE/CLAIM` or `bucket:NAME`. `*` is any text."),
        max_age_hours: is
          .integer(1, 99999)
          .describe(
            "Past this age of the last backup, `audit` fails. Default: two periods, or a week with no schedule.",
          ),
      }),
    )
    .describe("Where backups go, or `none`. On prod, `audit` fails until the file says which."),
};

type KeepingFile = { [Key in keyof typeof keepingKeys]?: z.output<(typeof keepingKeys)[Key]> };

function backupsOf({ backups }: KeepingFile, home: string): Backups | undefined {
  if (!backups?.to || backups.to === NONE) return undefined;
  const expand = (file: string): string => file.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, () => home);
  const { to, endpoint, credentials_file, schedule: wanted = isBucket(to) ? "daily" : "none" } = backups;
  const schedule = wanted === "none" ? undefined : wanted;
  return {
    to: expand(to).replace(/(?<=.)\/+$/, ""),
    endpoint: endpoint?.replace(/\/+$/, ""),
    credentialsFile: credentials_file && expand(credentials_file),
    nodeCredentialsFile: backups.node_credentials_file && expand(backups.node_credentials_file),
    schedule,
    skip: backups.skip ?? [],
    keep: { ...DEFAULT_KEEP, ...backups.keep },
    maxAgeHours: backups.max_age_hours ?? (schedule ? 2 * BACKUP_PERIOD_HOURS[schedule] : UNSCHEDULED_MAX_AGE_HOURS),
  };
}

export function keepingSettingsOf(file: KeepingFile, home: string): KeepingSettings {
  const declinesBackups = file.backups?.to === NONE || undefined;
  return { backendUrl: file.backend?.url, backups: backupsOf(file, home), declinesBackups };
}

function* wholeBackups({ backups }: KeepingFile): Iterable<Problem> {
  if (!backups || Object.keys(backups).length === 0) return;
  const at = (key: string, message: string): Problem => ({ path: ["backups", key], message });
  const { to, schedule = "none" } = backups;
  if (!to) return yield at("to", "backups have nowhere to go. Name a folder, or s3://bucket/prefix.");
  if (to === NONE) {
    if (Object.keys(backups).length > 1)
      yield at("to", "none takes no other key. Drop them or, for a folder, write ./none.");
    return;
  }
  if (!isBucket(to) && backups.node_credentials_file)
    yield at("node_credentials_file", "backups.to is a folder. Write s3://bucket/prefix, or drop this.");
  for (const key of ["endpoint", "credentials_file"] as const) {
    if (isBucket(to) && !backups[key]) yield at(key, "backups to S3 need this key. Add it.");
    if (!isBucket(to) && backups[key]) yield at(key, "backups.to is a folder. Write s3://bucket/prefix, or drop this.");
  }
  // To restic, a path in the endpoint names the bucket.
  const [, bucket = ""] = `${new URL(backups.endpoint ?? "s3://-").pathname}/${to.slice("s3://".length)}`.split(/\/+/);
  if (isBucket(to) && !BUCKET.test(bucket))
    yield at("to", `${bucket} can't name a bucket. Use 3 to 63 letters, digits and dashes, with no dash at an end.`);
  if (schedule !== "none" && !isBucket(to) && !to.startsWith("/"))
    yield at("schedule", "the control nodes can't reach that folder. Use S3, or an absolute path that they mount too.");
}

export const keepingRules = [wholeBackups];
