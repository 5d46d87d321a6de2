import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { cacheRoot, packageRoot } from "../../adapters/system/project";
import { openStack } from "../../adapters/stack";

const SOURCES = ["adapters", "artifacts", "cli", "components", "model", "offline", "tools", "test/support"];
const FILES = ["index.ts", "nestor", "package.json", "package-lock.json", "Pulumi.yaml"];

/** For git, which lets root read a user's repository only with the SUDO_UID that the tests run without. */
export const IN_CHECKOUT = { cwd: packageRoot, env: { SUDO_UID: String(fs.statSync(packageRoot).uid) } };

/** A copy of the checkout with its own HOME, state and tools folder. Only the cache of builds is shared. */
export function createProject({
  topologies = {},
  index,
}: { topologies?: Record<string, string>; index?: string } = {}) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-test-"));
  const root = path.join(folder, "project");
  const home = path.join(folder, "home");
  const copy = (entry: string) =>
    fs.cpSync(path.join(packageRoot, entry), path.join(root, entry), { recursive: true, verbatimSymlinks: true });
  const write = (file: string, text: string) => {
    fs.mkdirSync(path.dirname(path.join(root, file)), { recursive: true });
    fs.writeFileSync(path.join(root, file), text);
  };

  const temporary = path.join(folder, "tmp");
  for (const made of [home, temporary]) fs.mkdirSync(made);
  [...SOURCES, ...FILES, ".tools"].filter((entry) => fs.existsSync(path.join(packageRoot, entry))).forEach(copy);
  fs.readdirSync(path.join(packageRoot, "topologies"))
    .filter((name) => /\.(example\.yaml|json)$/.test(name))
    .forEach((name) => copy(`topologies/${name}`));
  fs.symlinkSync(path.join(packageRoot, "node_modules"), path.join(root, "node_modules"));
  write(".nestor/state/.keep", "");
  for (const [name, text] of Object.entries(topologies)) write(`topologies/${name}.yaml`, text);
  if (index) write("index.ts", index);

  const env: NodeJS.ProcessEnv = {
    HOME: home,
    TMPDIR: temporary,
    XDG_CACHE_HOME: path.dirname(cacheRoot()),
    XDG_STATE_HOME: path.join(home, ".local/state"),
    PATH: `${path.join(root, ".tools/bin")}:${process.env.PATH}`,
    KUBECONFIG: undefined,
    SSH_AUTH_SOCK: undefined,
    // Nothing is downloaded here, and reading them slows every start of Node.
    NODE_EXTRA_CA_CERTS: undefined,
    NO_COLOR: "1",
    PULUMI_SKIP_UPDATE_CHECK: "true",
    PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION: "true",
  };
  const start = (program: string, args: string[], options: execa.Options = {}) =>
    execa(program, args, { cwd: root, reject: false, all: true, ...options, env: { ...env, ...options.env } });

  return {
    root,
    home,
    env,
    write,
    read: (file: string) => fs.readFileSync(path.join(root, file), "utf8"),
    stack: (name: string) => openStack(name, root),
    nestor: (args: string[], options?: execa.Options) => start(path.join(root, "nestor"), args, options),
    /** The bare CLI, with an empty passphrase unless one is given. */
    pulumi: (args: string[], options: execa.Options = {}) =>
      start(path.join(root, ".tools/bin/pulumi"), ["--non-interactive", ...args], {
        ...options,
        env: { PULUMI_CONFIG_PASSPHRASE: "", ...options.env },
      }),
    remove: () => fs.rmSync(folder, { recursive: true, force: true }),
  };
}

export type Project = ReturnType<typeof createProject>;

/** Fails with the command's output, which a bare comparison of exit codes would hide. */
export async function exits(code: number, command: execa.ExecaChildProcess) {
  const result = await command;
  if (result.exitCode !== code)
    throw new Error(`${result.command} exited ${result.exitCode}, not ${code}:\n${result.all?.slice(-20_000)}`);
  return result;
}

export const succeeds = (command: execa.ExecaChildProcess) => exits(0, command);
