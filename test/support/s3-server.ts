// A real S3 server, SeaweedFS, with one key pair and the buckets that a test names.
import execa from "execa";
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { packageRoot, toolPath } from "../../adapters/system/project";
import { poll } from "../../adapters/system/wait";
import { ensureTools } from "../../adapters/toolchain";
import { freePorts } from "./api-server";

/** `address` is one of this network namespace's own. */
export async function startS3(buckets: string[], address = "127.0.0.1") {
  await ensureTools(["seaweedfs"], { root: packageRoot, progress: console.error });
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-s3-"));
  const [accessKey, secretKey] = [randomBytes(8).toString("hex"), randomBytes(16).toString("hex")];
  const identities = [{ name: "test", credentials: [{ accessKey, secretKey }], actions: ["Admin", "Read", "Write"] }];
  fs.writeFileSync(path.join(folder, "s3.json"), JSON.stringify({ identities }));
  const ports = await freePorts(8);
  const flags = [
    ...["master", "volume", "filer", "s3"].flatMap((part, at) => [
      `-${part}.port=${ports[at]}`,
      `-${part}.port.grpc=${ports[at + 4]}`,
    ]),
    ...["-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"],
    ...["-volume.max=100", "-s3", "-s3.port.iceberg=0", `-s3.ip.bind=${address}`, "-s3.config=s3.json"],
  ];
  const log = fs.openSync(path.join(folder, "log"), "w");
  const weed = ["--pdeathsig", "KILL", toolPath("weed", packageRoot), "-logtostderr", "server", ...flags];
  const server = spawn("setpriv", weed, { cwd: folder, stdio: ["ignore", log, log] });
  const endpoint = `http://${address}:${ports[3]}`;
  const signed = ["-sSf", "--noproxy", "*", "--max-time", "20", "--aws-sigv4", "aws:amz:us-east-1:s3", "-K", "-"];
  const request = (key: string, ...args: string[]) =>
    execa("curl", [...signed, "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", ...args, `${endpoint}/${key}`], {
      input: `user = "${accessKey}:${secretKey}"`,
      reject: false,
    });
  const stop = async () => {
    if (server.exitCode === null && server.kill("SIGKILL")) await once(server, "exit");
    fs.rmSync(folder, { recursive: true, force: true });
  };
  for (const bucket of buckets) {
    const create = () => request(bucket, "-X", "PUT");
    const { exitCode, stderr } = await poll({ seconds: 90, pauseMs: 300 }, create, (made) => made.exitCode === 0);
    if (exitCode === 0) continue;
    const said = fs.readFileSync(path.join(folder, "log"), "utf8").slice(-2000);
    await stop();
    throw new Error(`The test's S3 server did not start: ${stderr}\n${said}`);
  }
  return {
    endpoint,
    request,
    stop,
    env: { AWS_ACCESS_KEY_ID: accessKey, AWS_SECRET_ACCESS_KEY: secretKey, AWS_EC2_METADATA_DISABLED: "true" },
    backendUrl: (place: string) => `s3://${place}?endpoint=${endpoint}&region=us-east-1&use_path_style=true`,
  };
}

export type S3Server = Awaited<ReturnType<typeof startS3>>;
