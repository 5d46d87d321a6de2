// The kinds of value in a topology file. Scalars arrive as the text that was typed, so each kind reads its own.
import { z } from "zod";
import { suggest } from "../common/suggestion";
import {
  DNS_LABEL,
  DNS_NAME,
  isCidr,
  isDiallable,
  isGroupAddress,
  isHost,
  isHostAndPort,
  isIpv4,
} from "../topology/addresses";
import { quoted } from "./problem";

type ErrorOption = { error: (issue: { input?: unknown }) => string };

function found(input: unknown): string {
  if (typeof input === "string") return quoted(input);
  if (typeof input === "number") return String(input);
  return Array.isArray(input) ? "a list" : input ? "a mapping" : "an empty entry";
}

function expected(what: string): ErrorOption {
  return { error: ({ input }) => `${found(input)} won't do. Write ${what}.` };
}

function reading<T extends z.ZodType>(read: (text: string) => unknown, schema: T): z.ZodType<z.output<T>> {
  return z.preprocess((input) => (typeof input === "string" ? read(input) : input), schema);
}

export function text(what: string, accepts: RegExp | ((text: string) => boolean) = /^\P{Cc}+$/u): z.ZodString {
  const test = typeof accepts === "function" ? accepts : (input: string): boolean => accepts.test(input);
  return z.string(expected(what)).refine(test, expected(what));
}

export function readFlag(input: string): boolean | string {
  return /^(true|yes|on|y)$/i.test(input) || (/^(false|no|off|n)$/i.test(input) ? false : input);
}

export const flag = reading(readFlag, z.boolean(expected("true or false")));

export function integer(min: number, max: number): z.ZodType<number> {
  const error = expected(`a whole number from ${min} to ${max}`);
  const read = (input: string): unknown => (/^\+?\d{1,9}(\.0+)?$/.test(input) ? Number(input) : input);
  return reading(read, z.int(error).min(min, error).max(max, error));
}

export function choice<const T extends string>(values: readonly T[]): z.ZodType<T> {
  const error: ErrorOption["error"] = ({ input }) =>
    `${found(input)} is not known. ${suggest(typeof input === "string" ? input : "", values)}`;
  return reading((input) => input.toLowerCase(), z.enum(values, { error }));
}

export function list<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.array(item, expected("a list, with a dash before each entry"));
}

/** A list of words, which may also be typed bare: `roles: control, worker`. */
export function words<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return reading((input) => input.split(/[\s,]+/).filter(Boolean), list(item));
}

/** A list, or its only entry. */
export function oneOrMore<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return reading((input) => [input], z.array(item, expected("one line of text, or a list of them")));
}

type Section<Shape extends z.ZodRawShape> = z.ZodType<{ [Key in keyof Shape]?: z.output<Shape[Key]> }>;

/** Every key is optional here, so that the rules can still judge what is sound in a faulty file. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): Section<Shape> {
  const error = expected(`a mapping, with keys among: ${Object.keys(shape).join(", ")}`);
  return z.strictObject(shape, error).partial() as unknown as Section<Shape>;
}

export function mapping<T>(value: z.ZodType<T>): z.ZodType<Record<string, T>> {
  return z.record(z.string(), value, expected("a mapping"));
}

/** A mapping that may also be typed as the value of one key alone. */
export function named<T>(schema: z.ZodType<T>, key: string = "name"): z.ZodType<T> {
  return reading((value) => ({ [key]: value }), schema);
}

/** `none` reads as `{ to: none }`. */
export function orNone<T extends z.ZodType>(schema: T): z.ZodType<z.output<T>> {
  const read = (input: string): unknown => (/^none$/i.test(input) ? { to: "none" } : input);
  return reading(read, schema).meta({ type: ["object", "string"], pattern: "^none$" });
}

const SIZE = /^(\d+(?:\.\d+)?) ?([MGT])(?:i?B?)$/i;

/** Units are binary however they are spelt, as in Lima. */
export function bytesOf(size: string): number {
  const [, amount = "0", unit = "M"] = SIZE.exec(size) ?? [];
  return Math.round(Number(amount) * 1024 ** ("MGT".indexOf(unit.toUpperCase()) + 2));
}

export const size = text("a size of 1MiB or more with its unit, such as 12GiB", (input) => {
  return bytesOf(input) >= 2 ** 20 && Number.isSafeInteger(bytesOf(input));
});
const DURATION = /^(?:(\d{1,3})h)?(?:(\d{1,5})m)?(?:(\d{1,6})s?)?$/;

export function secondsOf(duration: string): number {
  const [, hours = 0, minutes = 0, seconds = 0] = DURATION.exec(duration) ?? [];
  return Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
}

export const duration = text("a time of up to 24h, such as 90s or 10m", (input) => {
  return secondsOf(input) > 0 && secondsOf(input) <= 86_400;
}).meta({ type: ["string", "integer"] });
export const networkInterface = text("a network interface, such as eth0, with no :alias", /^\w[\w.-]{0,14}$/);
export const port = integer(1, 65535);
export const anyText = text("one line of text");
/** Of a file or a folder. */
export const path = text("a path, which may start with ~/", /^(?!~[^/])\P{Cc}+$/u)
  .refine(
    (input) => !/\$[{(]|\$[A-Z_]|%[A-Z_]{3,}%/.test(input.replace(/^(\$HOME|\$\{HOME\})(?=\/|$)/, "")),
    expected("the path itself: variables are not expanded, but for a leading ~/ or $HOME/"),
  )
  .refine(fitsFileSystem, expected("a shorter path: no file system takes a name of over 255 characters"));
export const filePath = path.refine(
  (input) => !/^(~|\$HOME|\$\{HOME\}|\.\.?)?\/*$/.test(input) || input === "",
  expected("the path of a file: this is a folder"),
);

export function fitsFileSystem(input: string): boolean {
  return input.length < 4096 && input.split("/").every((name) => name.length <= 255);
}

/** With one of these schemes, a host that can be dialled, and no login, query or fragment. */
export function isPlainUrl(input: string, schemes: readonly string[] = ["http", "https"]): boolean {
  const [, scheme = "", authority = ""] = /^(\w+):\/\/([^/]+)(\/[\w.:/~+-]*)?$/.exec(input) ?? [];
  return schemes.includes(scheme.toLowerCase()) && isHostAndPort(authority) && URL.canParse(input);
}

export const host = text("the IP address or the host name of one machine", isDiallable);
export const sshHost = text(
  "the IP address, the host name or the SSH alias of one machine",
  (input) => isHost(input) && !isGroupAddress(input),
);
export const ipv4 = text("an IPv4 address, such as 192.0.2.10", isIpv4);
export const cidr = text("an IPv4 range, such as 10.244.0.0/16", isCidr);
export const hostAndPort = text("host or host:port, with a port from 1 to 65535", isHostAndPort);
export const url = text("an http or https URL with no login in it, such as http://10.0.0.5:8080", isPlainUrl);
export const account = text("a name of letters, digits, dots, dashes and underscores", /^\w[\w.-]*$/);
export const mailAddress = text("a mail address", /^[\w.+'=-]+@[\w-]+(\.[\w-]+)*\.?$/);
const NO_DISK = /\.\.|\/$|^(\/dev\/)?(null|zero|full|u?random|console|tty\w*|std(in|out|err)|disk(\/by-\w+)?|mapper)$/;
export const device = text(
  "a block device, such as vdb or /dev/disk/by-id/…",
  (input) => /^(\/dev\/[\w./:@+-]+|\w[\w-]*)$/.test(input) && !NO_DISK.test(input) && fitsFileSystem(input),
);
export const label = text("a name that Kubernetes takes: up to 63 lower-case letters, digits and dashes", DNS_LABEL);
export const nodeName = text(
  "a name that Kubernetes takes: up to 63 lower-case letters, digits, dashes and dots, with a letter or digit at each end",
  (input) => input.length <= 63 && DNS_NAME.test(input),
);
