import { NestorError } from "../../model/errors";
import { exclusively, type Progress } from "../../tools/setup/cache";
import { findOnPath } from "../../tools/setup/search-path";
import { attempt, describeFailure } from "../process";

/** Each program, with its Debian package. */
const TO_RUN_NODES = {
  runc: "runc",
  ip: "iproute2",
  sysctl: "procps",
  unshare: "util-linux",
  losetup: "mount",
  "ssh-keygen": "openssh-client",
};

export function requireRoot(): void {
  const otherwise = "or set `machines.driver: lima` in the topology";
  if (process.platform !== "linux") throw new NestorError(`The sandbox needs Linux. Run it there, ${otherwise}.`);
  if (process.getuid?.() !== 0) throw new NestorError(`The sandbox needs root. Run nestor with sudo, ${otherwise}.`);
}

function packagesMissing(programs: Readonly<Record<string, string>>): string[] {
  return Object.entries(programs).flatMap(([program, name]) => (findOnPath(program) ? [] : name));
}

/** The packages that this machine lacks to run sandbox nodes. */
export function missingSandboxPackages(): string[] {
  return packagesMissing(TO_RUN_NODES);
}

/** Installs what is missing with apt, or says what to install. */
export async function requirePrograms(programs: Readonly<Record<string, string>>, progress?: Progress): Promise<void> {
  requireRoot();
  if (packagesMissing(programs).length === 0) return;
  await exclusively("apt", async () => {
    const missing = packagesMissing(programs);
    let cause = "";
    if (missing.length > 0 && findOnPath("apt-get")) {
      progress?.(`sandbox: installing ${missing.join(", ")} with apt`);
      const env = { DEBIAN_FRONTEND: "noninteractive" };
      await attempt("apt-get", ["update"], { env });
      const outcome = await attempt("apt-get", ["install", "--yes", "--no-install-recommends", ...missing], { env });
      if (outcome.exitCode !== 0) cause = `\napt-get failed: ${describeFailure(outcome)}`;
    }
    const still = packagesMissing(programs);
    if (still.length > 0) {
      throw new NestorError(
        `The sandbox needs ${still.join(", ")}. Install that, put /usr/sbin on PATH and run this again.${cause}`,
      );
    }
  });
}

export function requireSandboxHost(progress?: Progress): Promise<void> {
  return requirePrograms(TO_RUN_NODES, progress);
}
