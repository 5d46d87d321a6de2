import fs from "node:fs";
import path from "node:path";
import { Unreachable } from "../../model/common/errors";
import { attempt, describeFailure, type Outcome } from "./process";
import { inScratchFolder } from "./files";

export interface GetOptions {
  readonly headers?: Readonly<Record<string, string>>;
  /** For the whole exchange. Without it, only a connection that stalls is given up, after a second try. */
  readonly seconds?: number;
}

const PATIENCE = ["--connect-timeout", "10", "--speed-limit", "1", "--speed-time", "30"];
const TIMEOUT = 28;
/** curl's exit codes for: no such proxy, no such host, no connection, no answer in time. */
const NO_ANSWER = [5, 6, 7, TIMEOUT];

/** The host itself is unreachable, and not just one of its files. */
export class NoAnswer extends Unreachable {}

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d+){3})(:|$)/.test(host);
}

/** A proxy's answer and each redirection come before the one that counts. */
function responseOf(heads: string, body: Buffer<ArrayBuffer>): Response {
  const [statusLine = "", ...lines] = heads.slice(heads.lastIndexOf("\nHTTP/") + 1).split(/\r?\n/);
  const headers = lines.flatMap((line): [string, string][] => {
    const [, name, value = ""] = /^([\w-]+):(.*)$/.exec(line) ?? [];
    return name ? [[name, value]] : [];
  });
  return new Response(body.length > 0 ? body : null, { status: Number(statusLine.split(" ")[1]), headers });
}

/** Like `fetch`, but through curl, which honours the operator's proxy and CAs. Throws `Unreachable` with the reason. */
export async function httpGet(url: URL | string, { headers = {}, seconds }: GetOptions = {}): Promise<Response> {
  const { href, host, protocol } = new URL(url);
  return inScratchFolder(async (folder) => {
    const [heads, body] = [path.join(folder, "heads"), path.join(folder, "body")];
    const args = [
      ...["--disable", "--silent", "--show-error", "--globoff", "--location", ...PATIENCE],
      ...["--proto", protocol === "http:" ? "=http,https" : "=https"],
      ...(seconds ? ["--max-time", String(seconds)] : []),
      ...(isLoopback(host) ? ["--noproxy", "*"] : []),
      // Headers may hold a token, so they stay out of the argument list.
      ...["--header", "@-", "--dump-header", heads, "--output", body, "--url", href],
    ];
    fs.writeFileSync(body, "");
    const lines = Object.entries(headers).map(([name, value]) => `${name}: ${value}\n`);
    const curl = (): Promise<Outcome> => attempt("curl", args, { input: lines.join("") });
    // curl's own --retry would also wait out a rate limit, however long.
    const outcome = await curl().then((first) => (first.exitCode === TIMEOUT && !seconds ? curl() : first));
    if (outcome.exitCode !== 0) {
      const reason = describeFailure(outcome).replace(/^curl: \(\d+\) /, "");
      throw NO_ANSWER.includes(outcome.exitCode) ? new NoAnswer(reason) : new Unreachable(reason);
    }
    return responseOf(fs.readFileSync(heads, "latin1"), fs.readFileSync(body));
  });
}

/** The content at `url`. Throws `Unreachable` on any answer but success. */
export async function httpContent(url: string): Promise<Buffer> {
  const response = await httpGet(url);
  if (!response.ok) throw new Unreachable(`${url} answers ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}
