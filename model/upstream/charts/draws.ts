// Tells which value of an earlier render each call of a random function must get. A call's rank changes with the
// chart and its values, so a draw is known first by the object and the field that it lands in.
import { digestOf } from "../../common/digest";
import type { KubeObject } from "../../phase/kube-object";
import { fieldsOf, opened } from "./fields";
import { makesCertificate } from "./instrument";

/** Values by the key of a call or of a landing. */
export type Draws = Readonly<Record<string, string>>;

export interface Draw {
  /** The same call has the same key in each render of one chart with the same values. */
  readonly key: string;
  readonly name: string;
  readonly args: readonly unknown[];
  readonly value: string;
}

interface Landing {
  readonly key: string;
  readonly field: string;
  /** How many times the field is base64 around it. */
  readonly depth: number;
  /** Finds its counterpart in an earlier text of the field. A draw that is hashed or edited on its way has none. */
  readonly pattern?: RegExp;
}

/** A shorter draw could be part of any text by chance. */
const SHORTEST_IN_TEXT = 8;
const BASE64 = /^(?=.{4})(?:[A-Za-z\d+/]*={0,2})$/;
const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** The others follow from their arguments, such as a password's hash, and are drawn again when those change. */
export function isFree(name: string): boolean {
  return /^(rand|uuid|genPrivateKey$|genCA$|genSelfSignedCert$)/.test(name);
}

/** A password outlives a change of its length. A certificate is for the names that it was made for. */
export function callOf(name: string, file: string, args: readonly unknown[]): string {
  return digestOf([name, isFree(name) && file, !name.startsWith("rand") && args]);
}

function layersOf(text: string): string[] {
  const isEncoded = text.length % 4 === 0 && BASE64.test(text);
  return [text, ...(isEncoded ? layersOf(Buffer.from(text, "base64").toString()) : [])];
}

function needleOf({ name, value }: Draw): string {
  return (makesCertificate(name) ? (JSON.parse(value) as { Cert: string }).Cert : value).trim();
}

/** In a longer text, such as a file of settings, what comes before a draw on its line tells it from the others. */
function landingsOf(draw: Draw, fields: ReadonlyMap<string, string[]>, needles: readonly string[]): Landing[] {
  const needle = needleOf(draw);
  const isIn = (text: string): boolean => (needle.length < SHORTEST_IN_TEXT ? text === needle : text.includes(needle));
  const ofCertificate = makesCertificate(draw.name) && draw.args;
  return [...fields].flatMap(([field, layers]): Landing[] => {
    const depth = layers.findIndex(isIn);
    const text = layers[depth];
    if (text === undefined || !needle) return [];
    const masked = (part: string): string => needles.reduce((all, one) => all.replaceAll(one, "\0"), part);
    const before = masked(text.slice(0, text.indexOf(needle)));
    const label = before.slice(before.lastIndexOf("\n") + 1);
    const rank = label ? before.split(`${label}\0`).length - 1 : before.split("\0").length - 1;
    const lead = escaped(label).replaceAll("\0", ".+?");
    const after = escaped(
      masked(text.slice(text.indexOf(needle) + needle.length))
        .slice(0, 1)
        .replace("\0", ""),
    );
    const pattern =
      text.trim() === needle
        ? /^([^]+)$/
        : new RegExp(`^(?:[^]*?^${lead}){${rank + 1}}(.{${needle.length}})${after.trim() || "(?!\\w)"}`, "m");
    return [{ key: digestOf([field, label, rank, ofCertificate]), field, depth, pattern }];
  });
}

export interface Choice {
  /** For each free call. */
  readonly calls: Draws;
  /** The same values, by where they land. */
  readonly landings: Draws;
  /** The calls whose value was read from an object. */
  readonly recovered: Draws;
}

/** A render that drew everything anew. */
export interface Trace {
  readonly draws: readonly Draw[];
  readonly objects: readonly KubeObject[];
  /** Its objects once more, with these calls drawn again. */
  redrawn(calls: readonly Draw[]): Promise<readonly KubeObject[]>;
}

/** Where the draws that no field shows as they are have an effect, by call. An annotation's checksum is not worth a render. */
async function hiddenLandings(trace: Trace, hidden: readonly Draw[]): Promise<Map<string, Landing[]>> {
  const fields = fieldsOf(trace.objects);
  const changedBy = async (calls: readonly Draw[]): Promise<[field: string, label: string][]> =>
    [...fieldsOf(await trace.redrawn(calls))].flatMap(([field, text]): [string, string][] => {
      if ((fields.get(field) ?? text) === text || field.includes("/annotations/")) return [];
      const [lines = [], others = []] = [text, fields.get(field)].map((one = "") =>
        opened(field, one).text.split("\n"),
      );
      const line = lines.find((one, at) => one !== others[at]) ?? "";
      const [label = ""] = /^[^=:]*[=:]/.exec(line) ?? [];
      return [[field, others.some((one) => one.startsWith(label)) ? label : ""]];
    });
  const landings = new Map<string, Landing[]>();
  if (hidden.length === 0 || (await changedBy(hidden)).length === 0) return landings;
  const seen: string[] = [];
  for (const draw of hidden) {
    const places = (await changedBy([draw])).map(([field, label]) => {
      const place = digestOf([field, label, draw.name]);
      seen.push(place);
      return { key: `${place}.${seen.filter((one) => one === place).length}`, field, depth: 0 };
    });
    landings.set(draw.key, places);
  }
  return landings;
}

/** `existing` are the objects as they are mounted. */
export async function chooseDraws(trace: Trace, kept: Draws, existing: readonly KubeObject[]): Promise<Choice> {
  const free = trace.draws.filter(({ name }) => isFree(name));
  const fields = new Map([...fieldsOf(trace.objects)].map(([field, text]) => [field, layersOf(text)]));
  const needles = free.map(needleOf).filter((needle) => needle.length >= SHORTEST_IN_TEXT);
  const live = fieldsOf(existing);
  const shown = new Map(free.map((draw) => [draw, landingsOf(draw, fields, needles)]));
  const hidden = await hiddenLandings(
    trace,
    free.filter((draw) => !shown.get(draw)?.length && !makesCertificate(draw.name)),
  );
  const found = free.map((draw) => {
    const places = hidden.get(draw.key) ?? shown.get(draw) ?? [];
    const read = ({ field, depth, pattern }: Landing): string | undefined =>
      pattern?.exec(layersOf(live.get(field) ?? "")[depth] ?? "")?.[1];
    const landed = places.map(({ key }) => kept[key]).find(Boolean);
    // An object seldom holds the key of a CA.
    const recovered = landed || makesCertificate(draw.name) ? undefined : places.map(read).find(Boolean);
    return { draw, places, recovered, value: landed ?? recovered };
  });
  const taken = new Set(found.map(({ value }) => value));
  const chosen = found.map(({ draw, value, ...rest }) => {
    const earlier = kept[draw.key];
    return { ...rest, key: draw.key, value: value ?? (earlier && !taken.has(earlier) ? earlier : draw.value) };
  });
  return {
    calls: Object.fromEntries(chosen.map(({ key, value }) => [key, value])),
    landings: Object.fromEntries(chosen.flatMap(({ places, value }) => places.map(({ key }) => [key, value]))),
    recovered: Object.fromEntries(chosen.flatMap(({ key, recovered }) => (recovered ? [[key, recovered]] : []))),
  };
}
