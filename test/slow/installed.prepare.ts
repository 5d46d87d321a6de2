// Runs before the network closes, so that npm's cache holds all that the test's own installs ask for.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { runScript } from "../../tools/script";
import { install } from "../support/install";

runScript(async () => {
  const scratch = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-installed-"));
  try {
    // It asks for all that the tarball does, and for what compiles it.
    await install("git", scratch, { offline: false });
  } finally {
    fs.rmSync(scratch, { recursive: true, force: true });
  }
});
