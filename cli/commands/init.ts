import path from "node:path";
import { writeProject } from "../../adapters/stack/new-project";
import type { CommandRunner } from "../command";

export const run: CommandRunner = async ({ args: [folder = "."] }) => {
  const root = path.resolve(folder);
  for (const file of writeProject(root)) console.log(`wrote ${file}`);
  console.log(`\n${root} is a nestor project. From there, \`nestor up -s sandbox\` mounts a first cluster.`);
};
