import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { attempt } from "../../adapters/system/process";
import { packageRoot, toolPath } from "../../adapters/system/project";
import { renderInertInventory } from "../../model/hosts/inventory";
import { ensureTools } from "../../adapters/toolchain";
import { topologyOf } from "../support/topology";

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-inert-"));
beforeAll(() => ensureTools(["ansible"], { root: packageRoot, progress: console.error }), 600_000);
afterAll(() => fs.rmSync(folder, { recursive: true, force: true }));

test("a generated inventory reaches no host, this machine included, even without our ansible.cfg", async () => {
  const trace = path.join(folder, "reached");
  const files = {
    "ansible.cfg": "",
    "hosts.yaml": renderInertInventory(topologyOf({ target_kind: "prod" })),
    "play.yaml": JSON.stringify([{ hosts: "all", gather_facts: false, tasks: [{ raw: `touch ${trace}` }] }]),
    // First on PATH, so that a lapse would leave a trace and dial nothing.
    ssh: `#!/bin/sh\ntouch ${trace}\n`,
  };
  for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), text, { mode: 0o700 });
  const { exitCode, stdout } = await attempt(
    toolPath("ansible-playbook", packageRoot),
    ["-i", "hosts.yaml", "play.yaml"],
    {
      cwd: folder,
      env: { HOME: folder, LC_ALL: "C.UTF-8", PATH: `${folder}:${process.env.PATH}` },
    },
  );
  expect(exitCode).not.toBe(0);
  expect(stdout.match(/^\S+(?= +: ok=0 )/gm)).toEqual(["localhost", "node1"]);
  expect(fs.existsSync(trace)).toBe(false);
});
