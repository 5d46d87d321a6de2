import execa from "execa";
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

type Fill = (running: execa.ExecaChildProcess, delay: number) => Promise<void>;

/** Puts a folder on a small disk of its own. `fillDuring` expects the command to fail and say why, and then makes room. */
export async function onSmallDisk(folder: string, work: (fillDuring: Fill) => Promise<void>) {
  const aside = `${folder}.aside`;
  fs.renameSync(folder, aside);
  fs.mkdirSync(folder);
  await execa("mount", ["-t", "tmpfs", "-o", "size=100m", "tmpfs", folder]);
  const fill = () =>
    execa("dd", ["if=/dev/zero", `of=${folder}/filler`, "bs=1M", "oflag=append", "conv=notrunc"], { reject: false });
  try {
    await execa("cp", ["-a", `${aside}/.`, folder]);
    await work(async (running, delay) => {
      await sleep(delay);
      await fill();
      const { exitCode, stderr, all } = await running;
      fs.rmSync(`${folder}/filler`);
      expect([exitCode, all]).toEqual([1, expect.stringMatching(/no space left/i)]);
      expect(stderr).not.toMatch(/\n\s+at /);
    });
  } finally {
    fs.rmSync(aside, { recursive: true });
    await execa("cp", ["-a", folder, aside]);
    await execa("umount", ["--lazy", folder]);
    fs.renameSync(aside, folder);
  }
}
