import fs from "node:fs";
import path from "node:path";
import { coerce, lt } from "semver";
import { NestorError } from "../../../model/common/errors";
import { checkNameLength } from "../../../model/hosts/lima/names";
import { overlaps } from "../../../model/hosts/sandbox-subnet";
import { attempt } from "../../system/process";
import { toolPath } from "../../system/project";
import { requireSystemPackages } from "../../toolchain/apt";
import type { Stack } from "../../stack";
import { sharedSubnet } from "./leases";
import { limactl, limaHome } from "./limactl";

const OLDEST_LIMA = "2.0.0";
const KVM = "/dev/kvm";
const ENTITLEMENT = "com.apple.security.virtualization";

function requireQemu(): void {
  const [machine, debianPackage] = process.arch === "arm64" ? ["aarch64", "arm"] : ["x86_64", "x86"];
  const override = `QEMU_SYSTEM_${machine.toUpperCase()}`;
  const emulator = process.env[override] ? {} : { [`qemu-system-${machine}`]: `qemu-system-${debianPackage}` };
  requireSystemPackages({ "qemu-img": "qemu-utils", ...emulator });
  // Lima picks KVM when the device exists, and says why that failed only in a log.
  if (process.env[override] || !fs.existsSync(KVM)) return;
  try {
    fs.accessSync(KVM, fs.constants.R_OK | fs.constants.W_OK);
  } catch {
    throw new NestorError(
      `You may not use ${KVM}. Join the group kvm and log in again, or set ${override} to a qemu that emulates.`,
    );
  }
}

/** macOS starts no VM for a program whose signature lacks it, which Lima finds out only after the image's download. */
async function requireEntitlement({ root }: Stack): Promise<void> {
  const program = fs.realpathSync(toolPath("limactl", root));
  const signature = await attempt("codesign", ["--display", "--entitlements", "-", "--xml", program]);
  // A script, or a version manager's shim, says nothing of the program that it runs.
  if (signature.exitCode !== 0 || path.basename(program) !== "limactl") return;
  if (signature.stdout.includes(ENTITLEMENT)) return;
  throw new NestorError(
    `${program} cannot start VMs: its signature lacks the entitlement ${ENTITLEMENT}. ` +
      "Run `brew install lima`, put that limactl first on PATH, and run this again.",
  );
}

/** All that can be known to fail, for every node, before any VM is created. */
export async function requireLimaHost(stack: Stack, id: string): Promise<void> {
  const { nodes, network } = stack.topology;
  for (const node of nodes) checkNameLength(limaHome(), id, node.name, process.platform);
  const clash = [network.podCidr, network.serviceCidr].find((range) => overlaps(sharedSubnet(), range));
  if (clash) throw new NestorError(`The range ${clash} overlaps Lima's network, ${sharedSubnet()}. Choose another.`);

  const version = coerce(await limactl(stack, ["--version"]));
  if (version && lt(version, OLDEST_LIMA)) {
    throw new NestorError(`Lima is at ${version.version}, and nestor needs ${OLDEST_LIMA} or later. Upgrade it.`);
  }
  if (process.platform === "linux") requireQemu();
  if (process.platform === "darwin") await requireEntitlement(stack);
}
