// The keys that say who is told when something breaks.
import { z } from "zod";
import { isHostAndPort, isLoopback } from "../topology/addresses";
import { IMPLICIT_TLS_PORT, type AlertSettings, type Relay } from "../topology/alerts";
import * as is from "./fields";
import type { Problem } from "./problem";

const NONE = "none";
const MAILTO = /^mailto:/i;
const PORTS = { plain: 25, submission: 587 };

const isMail = (input: string): boolean => is.mailAddress.safeParse(input.replace(MAILTO, "")).success;

/** Unlike a mirror's, it may have a query. */
function isHook(input: string): boolean {
  const [, authority = ""] = /^https?:\/\/([^/?]+)([/?][!$-~]*)?$/i.exec(input) ?? [];
  return isHostAndPort(authority) && URL.canParse(input);
}

/** A webhook's URL is its password, so the error does not quote it. */
function unquoted(what: string, accepts: (input: string) => boolean): z.ZodString {
  const error = `this won't do. Write ${what}.`;
  return z.string({ error }).refine(accepts, { error });
}

const URL_WORDS = "an http or https URL with no login, space or #fragment in it";
const receiver = unquoted(`mailto:ADDRESS, or ${URL_WORDS}`, (it) => it === NONE || isMail(it) || isHook(it));

export const alertKeys = {
  alerts: is
    .orNone(
      is.section({
        to: is.oneOrMore(receiver).describe("Each is `mailto:ADDRESS`, or a URL that gets a JSON POST."),
        smtp: is.section({
          host: is.hostAndPort.describe("The mail relay, as `host[:port]`. Default port: 587 with a login, else 25."),
          username: is.text("a login", /^[^\p{Cc}\s:]+$/u).describe("Its login."),
          password_file: is.filePath.describe("A file that holds that user's password, which never goes in this one."),
          from: is.mailAddress.describe("The sender. Default: the login if it is an address, else the first of `to`."),
          tls: is.flag.describe("Whether TLS is required. Default: with a login, and on ports 465 and 587."),
        }),
        heartbeat: unquoted(URL_WORDS, isHook).describe(
          "A URL that gets a GET every five minutes, while the watch works.",
        ),
      }),
    )
    .describe("Who is told when something breaks, or `none`. On prod, `audit` fails until the file says which."),
};

type AlertFile = { alerts?: z.output<typeof alertKeys.alerts> };
type Smtp = NonNullable<AlertFile["alerts"]>["smtp"];

function relayOf(smtp: Smtp, recipient: string | undefined, home: string): Relay | undefined {
  if (!smtp?.host || !recipient) return undefined;
  const { username, password_file } = smtp;
  const [host = "", named] = smtp.host.split(":");
  const port = Number(named ?? (username ? PORTS.submission : PORTS.plain));
  return {
    host,
    port,
    from: smtp.from ?? (username && isMail(username) ? username : recipient),
    tls: smtp.tls ?? (Boolean(username) || [PORTS.submission, IMPLICIT_TLS_PORT].includes(port)),
    username,
    passwordFile: password_file?.replace(/^(~|\$HOME|\$\{HOME\})(?=\/|$)/, () => home),
  };
}

export function alertSettingsOf({ alerts }: AlertFile, home: string): AlertSettings {
  const to = [...new Set(alerts?.to)].filter(Boolean);
  if (to.includes(NONE)) return { declinesAlerts: true };
  if (to.length === 0) return {};
  const addresses = [...new Set(to.filter(isMail).map((one) => one.replace(MAILTO, "")))];
  const relay = relayOf(alerts?.smtp, addresses[0], home);
  return { alerts: { relay, addresses, webhooks: to.filter(isHook), heartbeat: alerts?.heartbeat } };
}

function* wholeAlerts({ alerts }: AlertFile): Iterable<Problem> {
  if (!alerts || Object.keys(alerts).length === 0) return;
  const at = (key: string, message: string): Problem => ({ path: ["alerts", ...key.split(".")], message });
  const { to = [], smtp = {} } = alerts;
  if (to.length === 0) return yield at("to", "alerts have nowhere to go. Name mailto:ADDRESS, or a webhook's URL.");
  if (to.includes(NONE)) {
    if (to.length > 1 || Object.keys(alerts).length > 1)
      yield at("to", "none stands alone. Write `alerts: none`, or drop it.");
    return;
  }
  const named = to.filter(Boolean);
  if (named.some(isMail) && !smtp.host) yield at("smtp.host", "mail needs a relay. Name it here, as host:port.");
  if (!named.some(isMail) && Object.keys(smtp).length > 0)
    yield {
      ...at("smtp", "`to` has no mail address. Add mailto:ADDRESS there, or drop this."),
      given: [["alerts", "to"]],
    };
  if (smtp.username && !smtp.password_file)
    yield at("smtp.password_file", "username has no password. Put it in a file of its own, and name that file here.");
  if (smtp.password_file && !smtp.username)
    yield at("smtp.username", "password_file has no user. Name the login here.");
  if (smtp.tls === false && smtp.username) yield at("smtp.tls", "the password would travel in clear. Drop this key.");
  else if (smtp.tls === false && smtp.host?.endsWith(`:${IMPLICIT_TLS_PORT}`))
    yield at("smtp.tls", `port ${IMPLICIT_TLS_PORT} speaks only TLS. Drop this key, or name another port.`);
  const itself = "each node and pod would dial itself. Name an address that they can all reach.";
  if (smtp.host && isLoopback(smtp.host.split(":")[0] ?? "")) yield at("smtp.host", itself);
  if (named.filter(isHook).some((url) => isLoopback(new URL(url).hostname))) yield at("to", itself);
}

export const alertRules = [wholeAlerts];
