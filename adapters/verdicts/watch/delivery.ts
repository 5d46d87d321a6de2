// Sends the watch's messages with the node's curl, which knows SMTP, proxies and the site's CA.
import fs from "node:fs";
import path from "node:path";
import { digestOf } from "../../../model/common/digest";
import { greetingOf, IMPLICIT_TLS_PORT } from "../../../model/topology/alerts";
import type { Hook, Receivers } from "../../../model/verdicts/watch/layout";
import type { Message } from "../../../model/verdicts/watch/ledger";
import { mailText, webhookBody } from "../../../model/verdicts/watch/messages";
import { inScratchFolder } from "../../system/files";
import { attempt, describeFailure, lastLines } from "../../system/process";

type Options = Readonly<Record<string, string | boolean | undefined>>;

/** Returns why it failed, if it did. */
type Send = (message: Message) => Promise<string | undefined>;

/** The options go in on standard input, since a password and a webhook's URL must be in no argument list. */
function curl(
  who: string,
  options: Options,
  body?: { flag: string; prefix: string; text: string },
): Promise<string | undefined> {
  return inScratchFolder(async (folder) => {
    const file = path.join(folder, "body");
    fs.writeFileSync(file, body?.text ?? "");
    const all = { ...options, ...(body && { [body.flag]: body.prefix + file }) };
    const lines = Object.entries(all).flatMap(([name, value]) => {
      if (typeof value !== "string") return value ? name : [];
      return `${name} = "${value.replace(/["\\]/g, "\\$&")}"`;
    });
    const flags = ["--disable", "--silent", "--show-error", "--globoff", "--max-time", "20", "--output", "/dev/null"];
    const args = [...flags, "--write-out", "%{response_code}", "--config", "-"];
    const outcome = await attempt("curl", args, { input: lines.join("\n") });
    if (outcome.exitCode !== 0) return `${who}: ${lastLines(describeFailure(outcome).split("\n")[0] ?? "", 1)}`;
    return outcome.stdout.startsWith("2") ? undefined : `${who} answers ${outcome.stdout}`;
  });
}

const wayTo = ({ url, proxy }: Hook): Options => ({ url, proxy, noproxy: proxy ? "" : "*" });
const hostOf = ({ url }: Hook): string => new URL(url).host;

function byWebhook(stack: string, hook: Hook): Send {
  const options = { ...wayTo(hook), header: "Content-Type: application/json" };
  return (message) =>
    curl(`the webhook at ${hostOf(hook)}`, options, {
      flag: "data-binary",
      prefix: "@",
      text: webhookBody(stack, message),
    });
}

function byMail(stack: string, relay: NonNullable<Receivers["relay"]>, to: string): Send {
  const { host, port, from, tls, username, password } = relay;
  const options = {
    url: `${port === IMPLICIT_TLS_PORT ? "smtps" : "smtp"}://${host}:${port}/${greetingOf(relay)}`,
    ...{ noproxy: "*", "ssl-reqd": tls, user: username && `${username}:${password}` },
    ...{ "mail-from": from, "mail-rcpt": to },
  };
  return (message) =>
    curl(`mail to ${to} through ${host}:${port}`, options, {
      flag: "upload-file",
      prefix: "",
      text: mailText(stack, message, { from, to }),
    });
}

/**
 * Gives each receiver what it lacks, in order, and calls `onSent` after each. One that fails holds no other back.
 * Returns the messages that still wait, and why.
 */
export async function deliver(
  stack: string,
  { relay, addresses, webhooks }: Receivers,
  outbox: readonly Message[],
  onSent: () => void = () => undefined,
): Promise<{ waiting: Message[]; faults: string[] }> {
  const receivers = new Map([
    ...(relay ? addresses.map((to) => [digestOf(to), byMail(stack, relay, to)] as const) : []),
    ...webhooks.map((hook) => [digestOf(hook.url), byWebhook(stack, hook)] as const),
  ]);
  const faults = [...receivers].map(async ([id, send]) => {
    for (const message of outbox.filter(({ deliveredTo }) => !deliveredTo.includes(id))) {
      const fault = await send(message);
      if (fault) return [fault];
      message.deliveredTo.push(id);
      onSent();
    }
    return [];
  });
  return {
    faults: (await Promise.all(faults)).flat(),
    waiting: outbox.filter(({ deliveredTo }) => [...receivers.keys()].some((id) => !deliveredTo.includes(id))),
  };
}

/** Returns why it failed, if it did. */
export function beat(heartbeat: Hook): Promise<string | undefined> {
  return curl(`the heartbeat at ${hostOf(heartbeat)}`, wayTo(heartbeat));
}
