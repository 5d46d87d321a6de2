import { gunzipSync } from "node:zlib";
import { messageOf, Unreachable } from "../../../model/common/errors";
import { httpContent, NoAnswer } from "../../system/http-get";

/** A host that did not answer is not asked again for each of its files. */
const unreachableHosts = new Set<string>();

/** The first download is trusted for good, so a proxy's error page must not pass for it. */
function isPlausible(url: string, content: Buffer): boolean {
  if (!url.endsWith(".tgz")) return content.length > 0 && !/^\s*<(!doctype|html)/i.test(content.toString());
  try {
    return gunzipSync(content).length > 0;
  } catch {
    return false;
  }
}

/** Throws `Unreachable` with the reason. */
export async function download(url: string): Promise<Buffer> {
  const { host } = new URL(url);
  const noAnswer = new Unreachable(`${host} does not answer`);
  if (unreachableHosts.has(host)) throw noAnswer;
  const content = await httpContent(url).catch((error: unknown) => {
    const reason = messageOf(error);
    if (!(error instanceof NoAnswer)) throw new Unreachable(reason.includes(url) ? reason : `${url}: ${reason}`);
    unreachableHosts.add(host);
    throw noAnswer;
  });
  if (!isPlausible(url, content)) throw new Unreachable(`${url} answered with something else than that file`);
  return content;
}
