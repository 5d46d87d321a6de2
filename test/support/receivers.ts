// Whom `alerts` names: a real mail server that asks for TLS and a login, a webhook, and a heartbeat's URL.
import execa from "execa";
import { spawn, type ChildProcess } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type { AddressInfo } from "node:net";
import os from "node:os";
import path from "node:path";
import { text } from "node:stream/consumers";
import { goProgram } from "../../offline/go";
import { freePorts } from "./api-server";
import { soon } from "./day-two";

export const PASSWORD = 'p\\a"s s:$w{{o}}rd';
export const HOOK_TOKEN = "T0ken-of-the-hook";

/** `address` is one of this network namespace's own. */
export async function startReceivers(address = "127.0.0.1") {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-receivers-"));
  const inFolder = (name: string) => path.join(folder, name);
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=relay -keyout key -out ca.pem";
  await execa("openssl", [...request.split(" "), "-addext", `subjectAltName=IP:${address}`], { cwd: folder });
  fs.writeFileSync(inFolder("password"), `${PASSWORD}\n`);
  fs.writeFileSync(inFolder("logins"), `nestor:{SHA}${createHash("sha1").update(PASSWORD).digest("base64")}\n`);
  const [smtpPort, apiPort] = await freePorts(2);
  const api = async (route: string) => (await fetch(`http://127.0.0.1:${apiPort}/api/v1/${route}`)).json();
  const flags = [
    ...[
      `--smtp=${address}:${smtpPort}`,
      `--listen=127.0.0.1:${apiPort}`,
      "--database=mail.db",
      "--smtp-auth-file=logins",
    ],
    ...["--smtp-tls-cert=ca.pem", "--smtp-tls-key=key", "--smtp-require-starttls", "--smtp-disable-rdns"],
    "--disable-version-check",
  ];
  const mailpit = await goProgram("mailpit", console.error);
  let relay: ChildProcess | undefined;
  const startRelay = async () => {
    relay = spawn("setpriv", ["--pdeathsig", "KILL", mailpit, ...flags], { cwd: folder, stdio: "ignore" });
    await soon(() => api("messages"), 60);
  };
  const stopRelay = async () => void (relay?.exitCode === null && relay.kill() && (await once(relay, "exit")));
  await startRelay();

  const [posts, beats]: [any[], number[]] = [[], []];
  const server = http.createServer(async (asked, response) => {
    const body = await text(asked);
    if (asked.url === "/ping") beats.push(Date.now());
    else if (asked.url === `/hook/${HOOK_TOKEN}?to=[ops]`) posts.push(JSON.parse(body));
    else response.statusCode = 404;
    response.end();
  });
  await once(server.listen(0, address), "listening");
  const base = `http://${address}:${(server.address() as AddressInfo).port}`;
  const alerts = {
    to: ["mailto:ops@example.org", `${base}/hook/${HOOK_TOKEN}?to=[ops]`],
    smtp: { host: `${address}:${smtpPort}`, username: "nestor", password_file: inFolder("password") },
    heartbeat: `${base}/ping`,
  };
  return {
    /** A topology's keys, given the others. */
    keys: ({ site }: { site?: object } = {}) => ({ alerts, site: { ...site, ca_file: inFolder("ca.pem") } }),
    /** What the webhook got, and when the heartbeat came. */
    ...{ posts, beats, startRelay, stopRelay },
    /** Oldest first. */
    async mails(): Promise<{ Subject: string; Text: string; To: { Address: string }[] }[]> {
      const { messages } = await api("messages?limit=500");
      return Promise.all(messages.reverse().map(({ ID }: any) => api(`message/${ID}`)));
    },
    async stop() {
      server.close().closeAllConnections();
      await stopRelay();
      fs.rmSync(folder, { recursive: true });
    },
  };
}

export type Receivers = Awaited<ReturnType<typeof startReceivers>>;
