// A release that was mounted before nestor kept its draws has some that can't be read back, such as a hash or a CA
// with no key. A pin puts what is live in the place of what the chart renders from the new draw.
import type { KubeObject } from "../../phase/kube-object";
import { fieldsOf, mapFields, opened } from "./fields";

export interface Pin {
  readonly field: string;
  readonly from: string;
  readonly to: string;
}

const PEM = /-----BEGIN [^]*?-----END [^-]*-----/g;
const SEPARATORS = String.raw`\s=:"',;@&?<>()[\]{}`;
/** A shorter span could be elsewhere in its field by chance. */
const SHORTEST_SPAN = 8;

const isPem = ({ from }: Pin): boolean => from.startsWith("-----BEGIN ");

/** The words of `line` from the first to the last that differ in `other`, and what is around them. */
function spanOf(line: string, other: string): [head: string, span: string, tail: string] {
  const [words, others] = [line, other].map((text) => text.split(new RegExp(`([${SEPARATORS}])`))) as [
    string[],
    string[],
  ];
  const start = Math.max(
    0,
    words.findIndex((word, at) => word !== others[at]),
  );
  const end = words.findLastIndex((word, at) => word !== others.at(at - words.length)) + 1;
  return [words.slice(0, start).join(""), words.slice(start, end).join(""), words.slice(Math.max(start, end)).join("")];
}

function spansOf(rendered: string, redrawn: string, live: string): [from: string, to: string][] {
  const blocks = live.match(PEM) ?? [];
  const pems = (rendered.match(PEM) ?? []).flatMap((block, at): [string, string][] =>
    !redrawn.includes(block) && blocks[at] ? [[block, blocks[at]]] : [],
  );
  const [lines = [], others = [], lives = []] = [rendered, redrawn, live].map((it) => it.replace(PEM, "").split("\n"));
  const spans = lines.flatMap((line, at): [string, string][] => {
    if (line === others[at]) return [];
    const [head, span, tail] = spanOf(line, others[at] ?? "");
    const rank = lines.slice(0, at).filter((one) => one.startsWith(head)).length;
    const rest = lives.filter((one) => one.startsWith(head))[rank]?.slice(head.length) ?? "";
    // The rest of the line may have been edited since.
    const to = rest.endsWith(tail) ? rest.slice(0, rest.length - tail.length) : (rest.split(tail.charAt(0))[0] ?? "");
    if (!span || !to) return [];
    return [span.length < SHORTEST_SPAN ? [line, head + to + tail] : [span, to]];
  });
  // Raw bytes have no lines.
  return /(?![\s\x7f-\x9f])\p{Cc}/u.test(rendered + live) ? [[rendered, live]] : [...pems, ...spans];
}

/** Pins each part of an existing text that comes out otherwise in a `redrawn` render. */
export function pinsFor(
  objects: readonly KubeObject[],
  redrawn: readonly KubeObject[],
  existing: readonly KubeObject[],
): Pin[] {
  const [other, live] = [fieldsOf(redrawn), fieldsOf(existing)];
  return [...fieldsOf(objects)].flatMap(([field, rendered]) => {
    if (!live.get(field) || other.get(field) === rendered) return [];
    const texts = [rendered, other.get(field), live.get(field)].map((text = "") => opened(field, text).text);
    return spansOf(...(texts as [string, string, string])).map(([from, to]) => ({ field, from, to }));
  });
}

/** Certificates and keys go together, so once one is made again, all are. */
export function heldPins(pins: readonly Pin[], objects: readonly KubeObject[]): readonly Pin[] {
  const fields = fieldsOf(objects);
  const isRedrawn = ({ field, from, to }: Pin): boolean => {
    const { text } = opened(field, fields.get(field) ?? "");
    return text.includes("-----BEGIN ") && !text.includes(from) && !text.includes(to);
  };
  return pins.filter(isPem).some(isRedrawn) ? pins.filter((pin) => !isPem(pin)) : pins;
}

/** A certificate is replaced wherever it is, so that a webhook that comes later trusts the CA that is in use. */
export function withPins(objects: readonly KubeObject[], pins: readonly Pin[]): readonly KubeObject[] {
  if (pins.length === 0) return objects;
  return mapFields(objects, (whole, field) => {
    const { text, closed } = opened(field, whole);
    const own = pins.filter((pin) => pin.field === field || isPem(pin));
    const pinned = own.reduce((all, { from, to }) => all.replaceAll(from, () => to), text);
    return pinned === text ? whole : closed(pinned);
  });
}
