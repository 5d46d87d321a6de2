import fs from "node:fs";
import path from "node:path";
import { gunzipSync } from "node:zlib";
import { messageOf, Unreachable } from "../../../model/common/errors";
import { attempt, describeFailure } from "../../system/process";
import { inScratchFolder } from "../../system/files";

const CONNECT_SECONDS = 3;
const STALL_SECONDS = 20;
/** curl's exit codes for: no such proxy, no such host, no connection, no answer in time. */
const NO_ANSWER = [5, 6, 7, 28];

/** A host that did not answer is not asked again for each of its files. */
const silentHosts = new Map<string, string>();

export { inScratchFolder };

/** The first download is trusted for good, so a proxy's error page must not pass for it. */
function isPlausible(url: string, content: Buffer): boolean {
  if (!url.endsWith(".tgz")) return content.length > 0 && !/^\s*<(!doctype|html)/i.test(content.toString());
  try {
    return gunzipSync(content).length > 0;
  } catch {
    return false;
  }
}

/** One short try, through curl because it honours a site's proxy settings. Throws `Unreachable` with the reason. */
export function download(url: string): Promise<Buffer> {
  const { host, protocol } = new URL(url);
  return inScratchFolder(async (folder) => {
    const silence = silentHosts.get(host);
    if (silence) throw new Unreachable(silence);
    const file = path.join(folder, "download");
    const outcome = await attempt("curl", [
      ...["--disable", "--fail", "--silent", "--show-error", "--location", "--output", file],
      ...["--proto-redir", `=https,${protocol.slice(0, -1)}`, "--connect-timeout", `${CONNECT_SECONDS}`],
      ...["--speed-limit", "1", "--speed-time", `${STALL_SECONDS}`, "--url", url],
    ]).catch((error: unknown) => Promise.reject(new Unreachable(messageOf(error))));
    if (NO_ANSWER.includes(outcome.exitCode)) silentHosts.set(host, `${host} does not answer`);
    if (outcome.exitCode !== 0) throw new Unreachable(silentHosts.get(host) ?? `${url}: ${describeFailure(outcome)}`);
    const content = fs.existsSync(file) ? fs.readFileSync(file) : Buffer.alloc(0);
    if (!isPlausible(url, content)) throw new Unreachable(`${url} answered with something else than that file`);
    return content;
  });
}
