import fs from "node:fs";
import path from "node:path";
import { run } from "../../adapters/system/process";
import { installSystemPackages } from "../../adapters/toolchain/apt";
import { buildOnce } from "../../adapters/toolchain/cache";

const DEBOOTSTRAP = ["--variant=minbase", "--include=openssh-server,sudo,iproute2,python3", "trixie"];

/** A Debian 13 root filesystem with no init. Building it needs the network, so a `.prepare.ts` calls this first. */
export async function sshRoot(): Promise<string> {
  const folder = await buildOnce({ name: "ssh-root", pins: DEBOOTSTRAP }, console.error, async (target) => {
    await installSystemPackages({ debootstrap: "debootstrap" }, console.error);
    // It holds set-uid programs.
    fs.chmodSync(target, 0o700);
    const contained = ["--mount", "--pid", "--fork", "--kill-child"];
    await run("unshare", [...contained, "debootstrap", ...DEBOOTSTRAP, path.join(target, "root")]);
  });
  return path.join(folder, "root");
}
