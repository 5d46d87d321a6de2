import path from "node:path";
import { run } from "../system/process";
import { cacheRoot } from "../system/project";
import { SUDO } from "../system/sudo";
import { NestorError } from "../../model/common/errors";
import { buildOnce, exclusively, type Progress } from "./cache";
import { findOnPath } from "./search-path";

function micromamba(wanted: string): string {
  const program = findOnPath("micromamba") ?? process.env.MAMBA_EXE;
  if (program) return program;
  throw new NestorError(
    `micromamba is missing, and set-up needs it for ${wanted}. Install it (https://mamba.readthedocs.io), put it on PATH and run this again.` +
      (process.env.SUDO_USER ? ` If it is on your own PATH, keep that under sudo: ${SUDO}` : ""),
  );
}

/** A cached environment with these conda-forge packages (`name=version`). Returns its prefix, which holds `bin`. */
export async function condaEnvironment(name: string, packages: readonly string[], progress: Progress): Promise<string> {
  const folder = await buildOnce({ name, pins: packages }, progress, async (target) => {
    const program = micromamba(name);
    const places = ["--root-prefix", path.join(cacheRoot(), "micromamba"), "--prefix", path.join(target, "env")];
    const channel = ["--override-channels", "--channel", "conda-forge"];
    // By default it only warns of a damaged file in its package cache, and links that into the new environment.
    const checks = ["--safety-checks", "enabled"];
    // One at a time: they share an index and a package cache.
    await exclusively("micromamba", async () => {
      progress(`${name}: installing ${packages.join(", ")} from conda-forge`);
      await run(program, ["create", "--yes", "--quiet", ...checks, ...places, ...channel, ...packages], {
        env: { MAMBA_REGISTER_ENVS: "false" },
      });
    });
  });
  return path.join(folder, "env");
}
