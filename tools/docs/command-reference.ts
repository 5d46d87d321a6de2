import { COMMANDS } from "../../cli/catalogue";
import { sharedFlagsOf, type CommandSpec } from "../../cli/command";
import { code, table } from "./markdown";

function sectionOf(spec: CommandSpec): string {
  const shared = sharedFlagsOf(spec).map(([flags]) => `[${flags.replace(/, --\S+/, "")}]`);
  const options = Object.entries(spec.options ?? {}).map(([flags, help]) => [code([flags]), help]);
  return [
    `### ${spec.name}`,
    code([["nestor", spec.name, ...shared, spec.arguments ?? ""].join(" ").trim()]),
    `${spec.summary}.${spec.isDefault ? ` \`nestor ${spec.name.split(" ")[0]}\` alone runs it.` : ""}`,
    ...(options.length > 0 ? [table(["Option", "Meaning"], options)] : []),
    ["```sh", ...spec.examples, "```"].join("\n"),
  ].join("\n\n");
}

export function commandBlocks(): Record<string, string> {
  const specs = COMMANDS.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const index = specs.map(({ name, summary }) => [`[\`${name}\`](#${name.replace(" ", "-")})`, summary]);
  return { commands: [table(["Command", "Does"], index), ...specs.map(sectionOf)].join("\n\n") };
}
