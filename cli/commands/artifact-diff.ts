import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { MIB, readText, shownPath } from "../../adapters/system/user-file";
import { UsageError } from "../../model/common/errors";
import type { CommandRunner } from "../command";
import { DERIVED_FILES, derivedFileIn } from "../derived-files";
import { textOption } from "../options";
import { unifiedDiff } from "../text";

const GOLDEN_INVENTORY = path.join(packageRoot, "artifacts", "ansible", "hosts.example.yaml");

export const run: CommandRunner = async ({ options, stack, report }) => {
  const what = derivedFileIn(options);
  const file = textOption(options, "against") ?? (what === "inventory" ? shownPath(GOLDEN_INVENTORY) : undefined);
  if (file === undefined) throw new UsageError(`--what ${what} has no default reference. Name one with --against.`);
  const { name, topology } = await stack();
  // Git may have checked it out with CRLF.
  const reference = { name: file, text: readText(file, 16 * MIB).replaceAll("\r\n", "\n") };
  const derived = { name: `${what} of ${name}`, text: DERIVED_FILES[what](topology) };
  const same = reference.text === derived.text;
  report({ stack: name, what, against: file, same }, () =>
    same ? `${file} is the ${derived.name}.` : unifiedDiff(reference, derived),
  );
  return same ? 0 : 1;
};
