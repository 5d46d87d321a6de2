import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { packageRoot } from "../adapters/system/project";
import { attempt, run } from "../adapters/system/process";
import { buildOnce, exclusively, type CacheEntry, type Progress } from "../adapters/toolchain/cache";
import { condaEnvironment } from "../adapters/toolchain/conda";
import { KUBERNETES_PROVIDER_VERSION, PULUMI_VERSION } from "../adapters/toolchain/pulumi";
import { findOnPath } from "../adapters/toolchain/search-path";
import { minorNumber } from "../model/topology/versions";

interface Recipe {
  /** The folder of go-modules/ that pins it. Default: that of the program's name. */
  readonly module?: string;
  /** `tool` builds every program that the module lists, into a folder. */
  readonly main: string;
  /** On two cores, with nothing cached. */
  readonly minutes: number;
  readonly tags?: string;
  readonly stamp?: string | readonly string[];
  /** A file of a dependency that our own main embeds. */
  readonly embeds?: { readonly module: string; readonly file: string };
  /** Files and folders of a dependency that the program reads when it runs. They are kept beside it. */
  readonly reads?: { readonly module: string; readonly paths: readonly string[] };
}

const CONDA_GO = "go-nocgo=1.26.3";
const PROVIDER_MODULE = "github.com/pulumi/pulumi-kubernetes/provider/v4";

export const BUILT_CONTAINERD = "2.3.7";
export const BUILT_CILIUM = "1.20.5";
const CONTAINERD = "github.com/containerd/containerd/v2";
const CILIUM = "github.com/cilium/cilium";
const BUILDKIT = "github.com/moby/buildkit";

function ofContainerd(program: string, minutes: number): Recipe {
  const stamp = `${CONTAINERD}/version.Version=v${BUILT_CONTAINERD}`;
  return {
    module: "containerd",
    main: `${CONTAINERD}/cmd/${program}`,
    minutes,
    tags: "urfave_cli_no_docs",
    stamp,
  };
}

function ofCilium(folder: string, minutes: number = 1): Recipe {
  const stamp = `${CILIUM}/pkg/version.ciliumVersion=${BUILT_CILIUM} source unknown`;
  return { module: "network", main: `${CILIUM}/${folder}`, minutes, tags: "osusergo,ipam_provider_operator", stamp };
}

function ofPrometheusOperator(program: string, minutes: number): Recipe {
  const main = `github.com/prometheus-operator/prometheus-operator/cmd/${program}`;
  return { module: "prometheus-operator", main, minutes, stamp: "github.com/prometheus/common/version.Version=0.91.0" };
}

function ofKubernetes(version: string): Recipe {
  const fields = [`gitVersion=v${version}`, "gitMajor=1", `gitMinor=${minorNumber(version)}`, "gitTreeState=clean"];
  const packages = ["k8s.io/component-base/version", "k8s.io/client-go/pkg/version"];
  return {
    module: `kubernetes-1.${minorNumber(version)}`,
    main: "tool",
    minutes: 6,
    tags: "selinux,notest,grpcnotrace",
    stamp: packages.flatMap((name) => fields.map((field) => `${name}.${field}`)),
  };
}

const RECIPES = {
  pulumi: {
    main: "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi",
    minutes: 5,
    tags: "osusergo,grpcnotrace",
    stamp: `github.com/pulumi/pulumi/sdk/v3/go/common/version.Version=v${PULUMI_VERSION}`,
  },
  "kubernetes-provider": {
    main: ".",
    minutes: 8,
    stamp: `${PROVIDER_MODULE}/pkg/version.Version=${KUBERNETES_PROVIDER_VERSION}`,
    embeds: { module: PROVIDER_MODULE, file: "cmd/pulumi-resource-kubernetes/schema.json" },
  },
  "local-path-provisioner": { main: "github.com/rancher/local-path-provisioner", minutes: 2 },
  "metrics-server": { main: "sigs.k8s.io/metrics-server/cmd/metrics-server", minutes: 4 },
  mailpit: { main: "github.com/axllent/mailpit", minutes: 1 },
  containerd: ofContainerd("containerd", 3),
  ctr: ofContainerd("ctr", 1),
  "containerd-shim-runc-v2": ofContainerd("containerd-shim-runc-v2", 1),
  etcd: { main: "go.etcd.io/etcd/server/v3", minutes: 1 },
  etcdctl: { module: "etcd", main: "go.etcd.io/etcd/etcdctl/v3", minutes: 1 },
  etcdutl: { module: "etcd", main: "go.etcd.io/etcd/etcdutl/v3", minutes: 1 },
  "etcd-3.5": { main: "go.etcd.io/etcd/server/v3", minutes: 1 },
  "etcdctl-3.5": { module: "etcd-3.5", main: "go.etcd.io/etcd/etcdctl/v3", minutes: 1 },
  "etcd-3.7": { main: "go.etcd.io/etcd/server/v3", minutes: 1 },
  "etcdctl-3.7": { module: "etcd-3.7", main: "go.etcd.io/etcd/etcdctl/v3", minutes: 1 },
  "etcdutl-3.7": { module: "etcd-3.7", main: "go.etcd.io/etcd/etcdutl/v3", minutes: 1 },
  // conda-forge has the earlier ones.
  "kubernetes-1.35.4": ofKubernetes("1.35.4"),
  "kubernetes-1.36.3": ofKubernetes("1.36.3"),
  "kubernetes-1.37.2": ofKubernetes("1.37.2"),
  // In one module with Cilium, so that Kubernetes' libraries are compiled once for the three.
  coredns: { module: "network", main: "./coredns", minutes: 2 },
  "kube-router": { module: "network", main: "github.com/cloudnativelabs/kube-router/v2/cmd/kube-router", minutes: 2 },
  "cilium-agent": {
    ...ofCilium("daemon", 7),
    reads: {
      module: CILIUM,
      paths: [
        "bpf",
        "images/cilium/init-container.sh",
        "plugins/cilium-cni/install-plugin.sh",
        "plugins/cilium-cni/cni-uninstall.sh",
      ],
    },
  },
  "cilium-operator": ofCilium("operator", 2),
  "cilium-dbg": ofCilium("cilium-dbg"),
  "cilium-health-responder": ofCilium("cilium-health/responder"),
  "cilium-cni": ofCilium("plugins/cilium-cni"),
  "cilium-mount": ofCilium("tools/mount"),
  "cilium-sysctlfix": ofCilium("tools/sysctlfix"),
  "hubble-relay": ofCilium("hubble-relay"),
  "cert-manager": { main: ".", minutes: 3 },
  "cloudnative-pg": { main: "github.com/cloudnative-pg/cloudnative-pg/cmd/manager", minutes: 3 },
  "prometheus-operator": ofPrometheusOperator("operator", 3),
  "prometheus-config-reloader": ofPrometheusOperator("prometheus-config-reloader", 1),
  otelcol: { main: ".", minutes: 4 },
  buildkitd: { module: "buildkit", main: `${BUILDKIT}/cmd/buildkitd`, minutes: 2 },
  buildctl: {
    module: "buildkit",
    main: `${BUILDKIT}/cmd/buildctl`,
    minutes: 1,
    reads: { module: BUILDKIT, paths: ["examples/buildctl-daemonless/buildctl-daemonless.sh"] },
  },
} satisfies Record<string, Recipe>;

export type GoProgram = keyof typeof RECIPES;

export function isGoProgram(name: string): name is GoProgram {
  return Object.hasOwn(RECIPES, name);
}

const ENVIRONMENT = {
  ...{ CGO_ENABLED: "0", GOWORK: "off", GOOS: undefined, GOARCH: undefined, GOROOT: undefined },
  // A module may need a later patch of Go than conda-forge has.
  GOTOOLCHAIN: process.env.GOTOOLCHAIN ?? "auto",
  // The compiler collects its garbage less often, as far as memory allows.
  GOGC: "400",
  GOMEMLIMIT: String(Math.max(2 ** 31, Math.floor(os.totalmem() / 2 / os.availableParallelism()))),
};

function moduleOf(name: GoProgram): string {
  return path.join(packageRoot, "offline/go-modules", (RECIPES[name] as Recipe).module ?? name);
}

function flagsOf({ tags, stamp = [] }: Recipe): string[] {
  const linker = ["-s -w", ...[stamp].flat().map((one) => `-X ${one.includes(" ") ? `'${one}'` : one}`)].join(" ");
  // The linker strips debug data anyway, so the compiler need not spend time on it.
  return ["-trimpath", "-gcflags=all=-dwarf=false", ...(tags ? ["-tags", tags] : []), "-ldflags", linker];
}

/** What decides a program's content, for the key of whatever is made from it. */
export function goEntry(name: GoProgram): CacheEntry {
  const files = fs
    .readdirSync(moduleOf(name), { recursive: true, encoding: "utf8" })
    .filter((file) => path.extname(file))
    .sort();
  const sources = files.map((file) => fs.readFileSync(path.join(moduleOf(name), file), "utf8"));
  return { name, pins: [RECIPES[name].main, flagsOf(RECIPES[name]), sources] };
}

async function compilerFor(name: GoProgram, progress: Progress): Promise<string> {
  const { coerce, gte } = await import("semver");
  const needed = coerce(/^go (\S+)/m.exec(fs.readFileSync(path.join(moduleOf(name), "go.mod"), "utf8"))?.[1]);
  const own = findOnPath("go");
  const version = own && coerce((await attempt(own, ["version"], { cwd: "/" })).stdout);
  if (own && version && needed && gte(version, needed)) return own;
  return path.join(await condaEnvironment("go", [CONDA_GO], progress), "bin", "go");
}

/** Builds a static program for this machine, once. Returns its path. */
export async function goProgram(name: GoProgram, progress: Progress): Promise<string> {
  const recipe: Recipe = RECIPES[name];
  const folder = await buildOnce(goEntry(name), progress, async (target) => {
    const compiler = await compilerFor(name, progress);
    const cwd = path.join(target, "module");
    const go = (...args: string[]): Promise<string> => run(compiler, args, { cwd, env: ENVIRONMENT });
    fs.cpSync(moduleOf(name), cwd, { recursive: true });
    progress(`${name}: downloading Go modules`);
    const copyFrom = async (module: string, file: string, into: string): Promise<void> => {
      const { Dir } = JSON.parse(await go("mod", "download", "-json", module)) as { Dir: string };
      await run("cp", ["-R", path.join(Dir, file), into]);
    };
    if (recipe.embeds) await copyFrom(recipe.embeds.module, recipe.embeds.file, cwd);
    for (const file of recipe.reads?.paths ?? []) await copyFrom(recipe.reads?.module ?? "", file, target);
    // Downloads overlap with other builds. Builds take turns, as each fills every core and reuses the last one's work.
    await go("list", "-deps", recipe.main);
    await exclusively("go-build", async () => {
      progress(`${name}: building from source, once (about ${recipe.minutes} min on two cores)`);
      const output = path.join(target, name, recipe.main === "tool" ? path.sep : "");
      await go("build", "-buildvcs=false", ...flagsOf(recipe), "-o", output, recipe.main);
    });
    fs.rmSync(cwd, { recursive: true });
  });
  return path.join(folder, name);
}
