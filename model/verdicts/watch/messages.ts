// A message of the watch, as a mail and as a webhook's JSON.
import { digestOf } from "../../common/digest";
import type { Problem } from "../health/problems";
import type { Message } from "./ledger";

/** Chat services refuse more, and a message that is refused holds back those after it. */
const MOST_CHARACTERS = { subject: 160, text: 3500 };

function subjectOf(stack: string, { status, problems }: Message): string {
  if (status === "test") return `[${stack}] test: the watch's messages arrive here`;
  const what = problems.length === 1 ? problems[0]?.detail.split("\n")[0] : `${problems.length} problems`;
  return `[${stack}] ${status === "firing" ? "broken" : "well again"}: ${what}`.slice(0, MOST_CHARACTERS.subject);
}

function bodyOf(stack: string, { status, at, problems }: Message): string {
  const describe = ({ detail, affects, remedy }: Problem): string =>
    status === "resolved"
      ? `No longer so: ${detail}`
      : [detail, affects && `Affects: ${affects.join(", ")}`, remedy && `Remedy: ${remedy}.`]
          .filter(Boolean)
          .join("\n");
  const time = new Date(at).toISOString().slice(0, 16).replace("T", " ");
  return [
    ...problems.map(describe),
    `Seen at ${time} UTC. \`nestor status -s ${stack}\` says how things are now.`,
  ].join("\n\n");
}

/** `text` is what Slack, Mattermost and their like show, and they read <…> as a mention or a link. */
export function webhookBody(stack: string, message: Message): string {
  const { status, at, problems } = message;
  const plain = `${subjectOf(stack, message)}\n\n${bodyOf(stack, message)}`;
  const text = plain
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .slice(0, MOST_CHARACTERS.text);
  return JSON.stringify({ source: "nestor", stack, status, at: new Date(at).toISOString(), text, problems });
}

/** A pod's words reach the subject, so it keeps only printable ASCII. */
export function mailText(stack: string, message: Message, { from, to }: Record<"from" | "to", string>): string {
  const { deliveredTo, ...content } = message;
  const body = Buffer.from(`${bodyOf(stack, message)}\n`.replaceAll("\n", "\r\n")).toString("base64");
  return [
    `From: nestor <${from}>`,
    `To: ${to}`,
    `Subject: ${subjectOf(stack, message).replace(/[^ -~]|=(?=\?)/g, " ")}`,
    `Date: ${new Date(message.at).toUTCString().replace("GMT", "+0000")}`,
    `Message-ID: <${digestOf([stack, content, to], 32)}${from.slice(from.lastIndexOf("@"))}>`,
    "Auto-Submitted: auto-generated",
    "MIME-Version: 1.0",
    "Content-Type: text/plain; charset=utf-8",
    "Content-Transfer-Encoding: base64",
    "",
    ...(body.match(/.{1,76}/g) ?? []),
    "",
  ].join("\r\n");
}
