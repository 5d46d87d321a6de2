import { NestorError } from "../../../model/common/errors";
import { installSystemPackages, type SystemPackages } from "../../toolchain/apt";
import type { Progress } from "../../toolchain/cache";

const SANDBOX_PACKAGES: SystemPackages = {
  runc: "runc",
  curl: "curl",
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

export async function requireSandboxHost(progress: Progress = () => undefined): Promise<void> {
  requireRoot();
  await installSystemPackages(SANDBOX_PACKAGES, progress);
}
