import type { CommandRunner } from "../command";
import { DERIVED_FILES, derivedFileIn, isDerivedFile } from "../derived-files";
import { textOption } from "../options";
import { refuseForeignFile, writeOutput } from "../output-file";

export const run: CommandRunner = async ({ options, stack }) => {
  const what = derivedFileIn(options);
  const text = DERIVED_FILES[what]((await stack()).topology);
  const output = textOption(options, "output");
  if (output === undefined) return void process.stdout.write(text);
  refuseForeignFile(output, "one that `nestor artifact generate` wrote", isDerivedFile);
  writeOutput(output, text);
};
