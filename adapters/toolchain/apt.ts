import fs from "node:fs";
import path from "node:path";
import { run } from "../system/process";
import { NestorError } from "../../model/common/errors";
import { exclusively, type Progress } from "./cache";
import { findOnPath } from "./search-path";

/** Debian's package for each program, or for each file that is given by its absolute path. */
export type SystemPackages = Readonly<Record<string, string>>;

function missingOf(packages: SystemPackages): [program: string, debianPackage: string][] {
  return Object.entries(packages).filter(([name]) => !(path.isAbsolute(name) ? fs.existsSync(name) : findOnPath(name)));
}

export function requireSystemPackages(packages: SystemPackages): void {
  const missing = missingOf(packages);
  if (missing.length === 0) return;
  const programs = missing.map(([program]) => program).join(", ");
  const names = [...new Set(missing.map(([, name]) => name))].join(" ");
  throw new NestorError(`Missing on this machine: ${programs}. On Debian or Ubuntu: sudo apt-get install ${names}`);
}

/** Installs what is missing, as root on Debian. Elsewhere it says what to install. */
export async function installSystemPackages(packages: SystemPackages, progress: Progress): Promise<void> {
  const apt = findOnPath("apt-get");
  const names = [...new Set(missingOf(packages).map(([, name]) => name))];
  if (names.length > 0 && apt && process.getuid?.() === 0) {
    await exclusively("apt", async () => {
      progress(`${names.join(", ")}: installing with apt-get`);
      const options = { env: { DEBIAN_FRONTEND: "noninteractive" } };
      await run(apt, ["update"], options);
      await run(
        apt,
        ["-o", "DPkg::Lock::Timeout=600", "install", "--yes", "--no-install-recommends", ...names],
        options,
      );
    });
  }
  requireSystemPackages(packages);
}
