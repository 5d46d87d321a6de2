// What the bundle behind site.mirror says of itself, before a stack takes anything from it.
import { NestorError, unlessUnreachable } from "../../model/common/errors";
import { packageSourcesOf } from "../ansible/package-sources";
import { settingsOf } from "../ansible/variables";
import { attemptOnNode, firstContact } from "../hosts/ssh";
import type { Stack } from "../stack";
import { readRecord } from "../stack/identity-record";
import { INDEX, parseIndex, type BundleIndex } from "../upstream/mirror/bundle-index";

const NODES_ASKED = 3;

/** apt is the one HTTP client that a bare server has. The arguments are the URL, the proxy and the site's CA. */
const FETCH = `folder=$(mktemp -d) || exit 0
{ cat /etc/ssl/certs/ca-certificates.crt; echo "$3"; } >"$folder/ca"
/usr/lib/apt/apt-helper -oAPT::Sandbox::User=root -oAcquire::Retries=1 -oAcquire::http::Timeout=10 \\
  -oAcquire::http::Proxy="$2" -oAcquire::https::Proxy="$2" -oAcquire::https::CAInfo="$folder/ca" \\
  download-file "$1" "$folder/index" >&2 && cat "$folder/index"
rm -rf "$folder"`;

/** Read on a node, since this machine may have no way to the mirror. */
async function servedIndex(stack: Stack, mirror: string): Promise<BundleIndex | undefined> {
  const { sources, authority } = (await packageSourcesOf(stack, await settingsOf(stack))).apt;
  const proxy = sources.find(({ name }) => name === "debian")?.proxy || "DIRECT";
  const command = ["sh", "-c", FETCH, "sh", `${mirror}/${INDEX}`, proxy, authority];
  for (const { name } of stack.topology.nodes.slice(0, NODES_ASKED)) {
    const ask = readRecord(stack)?.hosts[name] ? attemptOnNode : firstContact;
    const answer = await ask(stack, name, command).catch(unlessUnreachable);
    if (answer) return parseIndex(answer.stdout);
  }
  return undefined;
}

/** Throws if the mirror's bundle does not suit a stack that takes no stand-ins. Returns a warning if it can't tell. */
export async function checkMirror(stack: Stack): Promise<string | undefined> {
  const { mirror, standIns } = stack.topology.site;
  if (!mirror || standIns) return undefined;
  const index = await servedIndex(stack, mirror);
  if (!index) return `no node could read ${mirror}/${INDEX}, so the mirror was not checked for stand-ins.`;
  if (index.format === 1) return undefined;
  const remake = `Make the bundle again with \`nestor artifact bundle -s ${stack.name} --complete\``;
  if (index.assembled.length > 0) {
    throw new NestorError(
      `The bundle at ${mirror} holds nestor's stand-ins, which ${stack.name} does not accept:\n  ` +
        `${index.assembled.join("\n  ")}\n${remake} where the internet is reachable. For a trial, set site.stand_ins: true.`,
    );
  }
  if (index.keepsDigests) return undefined;
  throw new NestorError(
    `The bundle at ${mirror} holds its images by tag alone, and ${stack.name} names them by digest. ${remake}, ` +
      "or set site.stand_ins: true to name them by tag.",
  );
}
