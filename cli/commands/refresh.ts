import { verifiedCluster } from "../../adapters/kube/guard";
import { shownPath } from "../../adapters/stack/topology-file";
import { rewriteOf } from "../../adapters/stack/topology-rewrite";
import { differencesOf } from "../../model/verdicts/discovery/fold";
import type { CommandRunner } from "../command";
import { observe } from "../observe";
import { setUp } from "../runs/tools";
import { unifiedDiff } from "../text";

export const run: CommandRunner = async ({ options, stack: open, report, confirm }) => {
  const stack = await open();
  await setUp(stack, ["kubectl"]);
  const seen = await observe({ kubectl: await verifiedCluster(stack), stack });
  const differences = differencesOf(stack.topology, seen, options.prune === true);
  const edits = [...new Set(differences.flatMap(({ edit }) => edit ?? []))];
  const rewrite = rewriteOf(stack.file, edits);
  const file = shownPath(rewrite.file);
  const say = options.json ? console.error : console.log;
  for (const { summary } of differences) say(`- ${summary}`);
  if (seen.hardened === undefined) say("Hardening is unconfirmed: the hosts were not read.");
  const isStale = rewrite.after !== rewrite.before;
  if (isStale)
    say(unifiedDiff({ name: shownPath(stack.file), text: rewrite.before }, { name: file, text: rewrite.after }));
  const written = isStale && !options.dryRun;
  if (written) {
    await confirm(`Write ${file}?`);
    rewrite.write();
  }
  const listed = differences.map(({ summary, edit }) => ({ summary, folded: edit !== undefined }));
  report({ stack: stack.name, file, differences: listed, written }, () => {
    if (!isStale) return `${shownPath(stack.file)} needs no change.`;
    return written ? `Wrote ${file}.` : "Dry run: nothing was written.";
  });
};
