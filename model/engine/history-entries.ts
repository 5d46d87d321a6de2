// What a run's record says of its command line and of its changes. History is not encrypted, so it holds no value.
import { SECRET, type DiffEntry } from "./diff";
import type { ChangeRecord, PhaseRecord } from "./history";
import { kindOfType, nameOfUrn, phaseOfUrn, recordedPhases, type StateResource } from "./state";

/** A name, a path or a number. No URL, assignment or sentence is. */
const PLAIN = /^[\w./,][\w./,-]*$/;
const KUBECTL_CHANGES = new Set(
  "annotate apply attach autoscale certificate cordon cp create debug delete drain edit exec expose label patch replace rollout run scale set taint uncordon".split(
    " ",
  ),
);
const UNTOLD_OPTIONS = ["stack", "yes", "json"];

/** Any value of another flag may be a password, and so may all that follows `--`. Undefined if it only reads. */
function kubectlWords(args: readonly string[]): string[] | undefined {
  const own = args.includes("--") ? args.slice(0, args.indexOf("--")) : args;
  const isTold = (flag: string = ""): boolean => /^(-n|--namespace|-f|--filename)$/.test(flag);
  const takesNext = (word: string = ""): boolean =>
    /^-[^=]*$/.test(word) && !isTold(word) && !/^-(it|ti|i|t|A)$/.test(word);
  const words = own.filter(
    (word, at) => isTold(word) || (PLAIN.test(word) && (KUBECTL_CHANGES.has(word) || !takesNext(own[at - 1]))),
  );
  const [verb = "", detail = ""] = words.filter((word, at) => !isTold(word) && !isTold(words[at - 1]));
  const onlyReads = verb === "rollout" && ["status", "history"].includes(detail);
  if (!KUBECTL_CHANGES.has(verb) || onlyReads) return undefined;
  // What follows the pod's name is its command, even with no `--`.
  return ["run", "exec", "debug"].includes(verb) && detail ? words.slice(0, words.indexOf(detail) + 1) : words;
}

/** What may be kept of a command's arguments. Undefined if the command changes nothing. */
export function wordsToRecord(
  command: string,
  args: readonly string[],
  options: Readonly<Record<string, unknown>>,
): string[] | undefined {
  if (command === "kubectl") return kubectlWords(args);
  const named = ["ssh", "ansible"].includes(command) ? args.slice(0, 1) : args;
  const flags = Object.entries(options).flatMap(([key, value]) => {
    const flag = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    if (UNTOLD_OPTIONS.includes(key) || !value) return [];
    return value !== true && PLAIN.test(String(value)) ? [flag, String(value)] : [flag];
  });
  return [...named.filter((word) => PLAIN.test(word)), ...flags];
}

export function changesIn(diff: readonly DiffEntry[]): ChangeRecord[] {
  return diff
    .filter(({ action }) => action !== "keep")
    .map(({ action, kind, namespace, name, fields }) => {
      const paths = fields.filter(({ from, to }) => JSON.stringify(from) !== JSON.stringify(to) || from === SECRET);
      const told = action === "update" || action === "replace" ? paths.map(({ path }) => path) : [];
      return { action, kind, namespace, name, ...(told.length > 0 && { fields: told }) };
    });
}

function actionBetween(before?: StateResource, after?: StateResource): string | undefined {
  if (!before || !after) return before ? "delete" : "create";
  type Stored = { metadata?: { uid?: string; resourceVersion?: string } } | undefined;
  const [was, is] = [before, after].map(({ outputs }) => (outputs as Stored)?.metadata);
  if (was?.uid !== is?.uid) return "replace";
  // A refresh changes the version alone, and encrypting a secret again the inputs alone.
  const isEdited = JSON.stringify(before.inputs) !== JSON.stringify(after.inputs);
  return isEdited && was?.resourceVersion !== is?.resourceVersion ? "update" : undefined;
}

/** The phases that a run has changed, for one whose steps nestor did not see. Their times are not known. */
export function phasesBetween(before: readonly StateResource[], after: readonly StateResource[]): PhaseRecord[] {
  const [old, now] = [before, after].map((all) => new Map(all.map((resource) => [resource.urn, resource])));
  const [was = [], is = []] = [before, after].map(recordedPhases);
  const urns = [...new Set([...before, ...after].map(({ urn }) => urn))];
  return [...new Map([...was, ...is].map((phase) => [phase.name, phase])).values()].flatMap(
    ({ name, needs, ready }) => {
      const own = urns
        .filter((urn) => phaseOfUrn(urn) === name)
        .map((urn) => ({ urn, one: old?.get(urn), other: now?.get(urn) }));
      const changes = own.flatMap(({ urn, one, other }): ChangeRecord[] => {
        const type = (one ?? other)?.type ?? "";
        const action = type.startsWith("kubernetes:") && actionBetween(one, other);
        const [object = "", namespace] = nameOfUrn(urn).split("/").reverse();
        return action ? [{ action, kind: kindOfType(type), namespace, name: object }] : [];
      });
      const marksOf = (resource?: StateResource): string =>
        `${resource?.inputs?.environment?.NESTOR_DIGEST} ${resource?.inputs?.environment?.NESTOR_REVISION}`;
      if (changes.length === 0 && own.every(({ one, other }) => marksOf(one) === marksOf(other))) return [];
      const [former, current] = [was, is].map((phases) => phases.find((phase) => phase.name === name));
      const action = !current ? "remove" : !former?.ready ? "mount" : "update";
      const status = !current ? "removed" : ready ? "done" : "stopped";
      return { name, action, status, start: 0, seconds: 0, needs: [...needs], changes };
    },
  );
}
