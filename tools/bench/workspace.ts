import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { stringify } from "yaml";
import { writeAtomically } from "../../adapters/system/files";
import { writeProject } from "../../adapters/stack/new-project";
import { cacheRoot, packageRoot, toolPath } from "../../adapters/system/project";
import { measure, type Sample } from "./measure";

/** A project and a HOME for one benchmark, so that it touches no stack and no kubeconfig of the user's. */
export class Workspace {
  readonly home: string = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-bench-"));
  readonly root: string = path.join(this.home, "project");

  constructor() {
    writeProject(this.root);
  }

  run(program: string, args: readonly string[], cwd: string = this.root): Promise<Sample> {
    const env = {
      HOME: this.home,
      XDG_CACHE_HOME: path.dirname(cacheRoot()),
      KUBECONFIG: undefined,
      PULUMI_BACKEND_URL: undefined,
      PULUMI_CONFIG_PASSPHRASE: "benchmark",
      // Reading extra certificates slows every start of Node alike, which would flatter the ratios.
      NODE_EXTRA_CA_CERTS: undefined,
    };
    return measure(program, args, { cwd, env });
  }

  nestor(...args: string[]): Promise<Sample> {
    return this.run(path.join(packageRoot, "nestor"), args);
  }

  pulumi(args: readonly string[], cwd?: string): Promise<Sample> {
    return this.run(toolPath("pulumi", this.root), [...args, "--non-interactive"], cwd);
  }

  writeTopology(stack: string, topology: object): void {
    writeAtomically(path.join(this.root, "topologies", `${stack}.yaml`), stringify(topology));
  }

  remove(): void {
    fs.rmSync(this.home, { recursive: true, force: true });
  }
}
