import { SUDO } from "../adapters/system/sudo";
import { NestorError } from "../model/common/errors";

export const CLOSED_NETWORK_PACKAGES = { ip: "iproute2", unshare: "util-linux" };

export function isLinuxRoot(): boolean {
  return process.platform === "linux" && process.getuid?.() === 0;
}

export function requireLinuxRoot(what: string): void {
  if (isLinuxRoot()) return;
  const remedy = process.platform === "linux" ? `Try again behind: ${SUDO}` : "Use a Linux machine or VM.";
  throw new NestorError(`Only root on Linux can run ${what}. ${remedy}`);
}

/** The same command in a new network namespace that has only loopback, so that nothing it dials is real. */
export function inClosedNetwork(program: string, args: readonly string[]): [program: string, args: string[]] {
  return ["unshare", ["--net", "sh", "-c", 'ip link set lo up && exec "$@"', "closed-network", program, ...args]];
}
