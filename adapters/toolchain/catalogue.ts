import { buildOnce, exclusively, type Progress } from "./cache";
import { readdirSync } from "node:fs";
import path from "node:path";
import { run } from "../system/process";
import { packageRoot } from "../system/project";
import { messageOf, NestorError } from "../../model/common/errors";
import { installSystemPackages } from "./apt";
import { condaEnvironment } from "./conda";
import { commandProvider, engine, kubernetesProvider, languageHost } from "./pulumi";
import { HELM_VERSION, KUBECTL_VERSION, LIMA_VERSION, officialRelease, orWithoutConda } from "./releases";
import { findOnPath } from "./search-path";

export interface Installation {
  /** Says where the tool came from, for `doctor`. */
  readonly origin: string;
  /** Programs to link, by their place under .tools. */
  readonly links: Readonly<Record<string, string>>;
  /** Programs to copy, since they find the project from where they are. */
  readonly copies?: Readonly<Record<string, string>>;
  /** Places under .tools that the same tool fills when it comes from elsewhere. */
  readonly retired?: readonly string[];
}

export interface Tool {
  /** As JSON. When they change, the tool is set up again. */
  pins(): unknown;
  /** Whether a better one than that of this origin has appeared since it was linked. */
  isSuperseded?(origin: string): boolean;
  obtain(progress: Progress): Promise<Installation>;
}

const ANSIBLE = ["ansible-core=2.19.3", "python=3.13"];
const ANSIBLE_LINT = ["ansible-lint==25.12.2", "ansible-core==2.19.3"];

function linksInto(folder: string, programs: readonly string[]): Installation["links"] {
  return Object.fromEntries(programs.map((program) => [`bin/${program}`, path.join(folder, program)]));
}

function fromConda(name: string, packages: readonly string[], programs: readonly string[] = [name]): Tool {
  return {
    pins: () => [packages, programs],
    async obtain(progress) {
      const prefix = await condaEnvironment(name, packages, progress);
      return { origin: `${packages[0]}, from conda-forge`, links: linksInto(path.join(prefix, "bin"), programs) };
    },
  };
}

function usersOwn(program: string): Installation | undefined {
  const file = findOnPath(program);
  return file ? { origin: `${file}, found on PATH`, links: { [`bin/${program}`]: file } } : undefined;
}

const condaLima = fromConda("lima", [`lima-vm=${LIMA_VERSION}`], ["limactl"]);
/** On macOS, micromamba signs limactl again as it installs it, without the entitlement that VMs need. */
const condaLimaWorks = process.platform !== "darwin";

function askForLima(cause: unknown): never {
  throw new NestorError(
    `Cannot get Lima's release: ${messageOf(cause)}\nInstall Lima (https://lima-vm.io), put limactl on PATH and run this again.`,
  );
}

/** The user's own comes first, even if it is installed later: it made the VMs that they already have. */
const lima: Tool = {
  pins: () => (condaLimaWorks ? condaLima.pins() : LIMA_VERSION),
  isSuperseded: (origin) => origin !== (usersOwn("limactl")?.origin ?? origin),
  async obtain(progress) {
    const release = (): Promise<Installation> => officialRelease("limactl", progress).catch(askForLima);
    return usersOwn("limactl") ?? (condaLimaWorks ? condaLima.obtain(progress).catch(release) : release());
  },
};

const runner: Tool = {
  pins: () => "components/runner",
  obtain: async () => ({
    origin: "part of nestor",
    links: linksInto(path.join(packageRoot, "components", "runner"), ["nestor-runner"]),
  }),
};

const ansibleLint: Tool = {
  pins: () => [ANSIBLE, ANSIBLE_LINT],
  async obtain(progress) {
    const python = path.join(await condaEnvironment("ansible", ANSIBLE, progress), "bin", "python");
    const folder = await buildOnce({ name: "ansible-lint", pins: this.pins() }, progress, async (target) => {
      progress("ansible-lint: installing from PyPI");
      await run(python, ["-m", "venv", target]);
      await run(path.join(target, "bin", "python"), ["-m", "pip", "install", "--quiet", ...ANSIBLE_LINT]);
    });
    return { origin: `${ANSIBLE_LINT[0]}, from PyPI`, links: linksInto(path.join(folder, "bin"), ["ansible-lint"]) };
  },
};

const chromium: Tool = {
  pins: () => null,
  async obtain(progress) {
    await installSystemPackages({ chromium: "chromium" }, progress);
    const found = usersOwn("chromium");
    if (!found) throw new NestorError("The package chromium put no `chromium` on PATH. Link your browser there.");
    return found;
  },
};

/** What mounting may need. Go builds start in this order. */
export const RUN_TOOLS = {
  pulumi: engine,
  "language-host": languageHost,
  "command-provider": commandProvider,
  "kubernetes-provider": kubernetesProvider,
  runner,
  kubectl: orWithoutConda("kubectl", fromConda("kubectl", [`kubernetes-client=${KUBECTL_VERSION}`])),
  ansible: fromConda("ansible", ANSIBLE, ["ansible", "ansible-playbook", "ansible-inventory", "ansible-config"]),
  helm: orWithoutConda("helm", fromConda("helm", [`kubernetes-helm=${HELM_VERSION}`])),
  restic: fromConda("restic", ["restic=0.18.1"]),
  lima,
} satisfies Record<string, Tool>;

/** Unpacked, not installed: the package would start a registry that listens on every address. */
const testRegistry: Tool = {
  pins: () => null,
  async obtain(progress) {
    const folder = await buildOnce({ name: "docker-registry", pins: null }, progress, async (target) => {
      progress("docker-registry: unpacking Debian's package");
      const download = (): Promise<string> => run("apt-get", ["download", "docker-registry"], { cwd: target });
      await download().catch(() => exclusively("apt", () => run("apt-get", ["update"])).then(download));
      await run("dpkg-deb", ["--extract", ...readdirSync(target), "."], { cwd: target });
    });
    return { origin: "from Debian", links: linksInto(path.join(folder, "usr", "bin"), ["docker-registry"]) };
  },
};

/** Servers that the tests start on loopback. */
export const TEST_TOOLS = {
  "api-server": fromConda(
    "api-server",
    ["kubernetes-server=1.34.3", "etcd=3.4.16"],
    ["etcd", "kube-apiserver", "kube-controller-manager"],
  ),
  "docker-registry": testRegistry,
  seaweedfs: fromConda("seaweedfs", ["seaweedfs=4.18"], ["weed"]),
} satisfies Record<string, Tool>;

export const TOOLS = {
  ...RUN_TOOLS,
  ...TEST_TOOLS,
  shellcheck: fromConda("shellcheck", ["shellcheck=0.11.0"]),
  actionlint: fromConda("actionlint", ["actionlint=1.7.12"]),
  ruff: fromConda("ruff", ["ruff=0.16.9"]),
  "ansible-lint": ansibleLint,
  chromium,
} satisfies Record<string, Tool>;

export type ToolName = keyof typeof TOOLS;
