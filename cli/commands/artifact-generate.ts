import type { CommandRunner } from "../command";
import { DERIVED_FILES, derivedFileIn } from "../derived-files";
import { textOption } from "../options";
import { writeOutput } from "../output-file";

export const run: CommandRunner = async ({ options, stack }) => {
  const what = derivedFileIn(options);
  const text = DERIVED_FILES[what]((await stack()).topology);
  const output = textOption(options, "output");
  if (output === undefined) process.stdout.write(text);
  else writeOutput(output, text);
};
