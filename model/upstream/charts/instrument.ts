// Helm can't be given a seed, a clock or a revision. So the copy of a chart that it renders asks nestor for each of
// them, through `lookup`. No line moves, so Helm's errors still point at the right one.

/** The API group that answers. */
export const ASK_VERSION = "nestor/v1";

/** The arguments of each function that gives another result at each call. `ca` is a certificate. */
const RANDOM: Readonly<Record<string, readonly string[]>> = {
  ...Object.fromEntries(["AlphaNum", "Alpha", "Numeric", "Ascii", "Bytes"].map((name) => [`rand${name}`, ["length"]])),
  randInt: ["min", "max"],
  uuidv4: [],
  shuffle: ["text"],
  bcrypt: ["password"],
  htpasswd: ["user", "password"],
  encryptAES: ["key", "text"],
  genPrivateKey: ["type"],
  genCA: ["name", "days"],
  genCAWithKey: ["name", "days", "key"],
  genSelfSignedCert: ["name", "ips", "hosts", "days"],
  genSelfSignedCertWithKey: ["name", "ips", "hosts", "days", "key"],
  genSignedCert: ["name", "ips", "hosts", "days", "ca"],
  genSignedCertWithKey: ["name", "ips", "hosts", "days", "ca", "key"],
};

/** Its result is the JSON of `{ Cert, Key }`. */
export const makesCertificate = (name: string): boolean => /^gen.*(CA|Cert)/.test(name);

const QUOTED = String.raw`"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|` + "`[^`]*`";
const COMMENT = String.raw`\{\{(?:-\s)?/\*[^]*?\*/(?:\s-)?\}\}`;
const ACTION = new RegExp(`${COMMENT}|\\{\\{((?:${QUOTED}|[^"'\`])*?)(\\s-)?\\}\\}`, "g");
const TOKEN = new RegExp(`${QUOTED}|[$.\\w]+|[^]`, "g");

/** What stands for a function's name, and what follows its last argument. */
function standIn(name: string, file: string): [head: string, tail: string] | undefined {
  if (name === "now") return ['(include "nestor.ask" (list "now") | toDate "2006-01-02T15:04:05Z07:00")', ""];
  if (name === "tpl") return ["list", ' | include "nestor.tpl"'];
  // Go walks a map in random order.
  if (name === "keys") return [name, " | sortAlpha"];
  if (!Object.hasOwn(RANDOM, name)) return undefined;
  const head = `list "${name}" "${Buffer.from(file).toString("base64url")}"`;
  const tail = ` | include "nestor.draw"${makesCertificate(name) ? " | fromJson" : name === "randInt" ? " | atoi" : ""}`;
  return RANDOM[name]?.length ? [head, tail] : [`(${head}${tail})`, ""];
}

function rewritten(pipeline: string, file: string): string {
  /** One for each open parenthesis. */
  const tails = [""];
  const close = (): string => tails.splice(-1, 1, "")[0] ?? "";
  const tokens = pipeline.replace(TOKEN, (token) => {
    if (token === "(") tails.push("");
    if (token === "|") return close() + token;
    if (token === ")") return (tails.pop() ?? "") + token;
    const [name = ""] = token.split(".");
    const [head = name, tail] = standIn(name, file) ?? [];
    if (tail) tails[tails.length - 1] = tail;
    return head + token.slice(name.length);
  });
  return tokens + close();
}

/** A template whose random functions and clock ask nestor first. `file` tells its draws from those of other files. */
export function instrumented(template: string, file: string): string {
  return template.replace(ACTION, (whole, pipeline?: string, trim = "") =>
    pipeline === undefined ? whole : `{{${rewritten(pipeline, file)}${trim}}}`,
  );
}

function callOf(name: string, parameters: readonly string[]): string {
  const args = parameters.map((parameter, at) => {
    const given = `(index . ${at + 2})`;
    return parameter === "ca" ? `(buildCustomCert (b64enc ${given}.Cert) (b64enc ${given}.Key))` : given;
  });
  const call = `${[name, ...args].join(" ")} | ${makesCertificate(name) ? "toJson" : "toString"}`;
  return `{{- if eq (first .) "${name}" }}{{ $value = ${call} }}{{ end }}`;
}

const HELPERS = `
{{- define "nestor.ask" }}{{ (lookup "${ASK_VERSION}" "Answer" "" (toJson . | b64enc | replace "/" "_")).value }}{{ end }}
{{- define "nestor.draw" }}
  {{- $value := include "nestor.ask" (prepend . "draw") }}
  {{- if not $value }}
    ${Object.entries(RANDOM)
      .map((entry) => callOf(...entry))
      .join("\n    ")}
    {{- $_ := include "nestor.ask" (list "drew" $value) }}
  {{- end }}
  {{- $value }}
{{- end }}
{{- define "nestor.tpl" }}
  {{- $text := index . 0 }}
  {{- if and (contains "{{" $text) (regexMatch "${["now", "tpl", "keys", ...Object.keys(RANDOM)].join("|")}" $text) }}
    {{- $text = include "nestor.ask" (list "tpl" $text) }}
  {{- end }}
  {{- tpl $text (index . 1) }}
{{- end }}
{{- $_ := set .Release "Revision" (include "nestor.ask" (list "revision") | atoi) }}
`;

const NOTES = `{{- $_ := include "nestor.ask" (list "notes" (include (print .Template.BasePath "/NOTES.txt") .)) }}`;

/** The templates to add to a chart, by path. Helm renders the deepest file first, and the first by name last. */
export function addedTemplates({ hasNotes }: { hasNotes: boolean }): Record<string, string> {
  return { [`templates/${"z/".repeat(24)}nestor.yaml`]: HELPERS, ...(hasNotes && { "templates/0nestor.yaml": NOTES }) };
}
