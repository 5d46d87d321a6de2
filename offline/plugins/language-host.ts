// Stands in for pulumi-language-nodejs where Pulumi's releases cannot be downloaded. It only runs programs.
import { LanguageRuntimeService } from "@pulumi/pulumi/proto/language_grpc_pb";
import { GetRequiredPackagesResponse, RunResponse, type RunRequest } from "@pulumi/pulumi/proto/language_pb";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { parse } from "shell-quote";
import { dependencies } from "../../package.json";
import { engineAddress, servePlugin } from "./plugin-server";

interface RuntimeOptions {
  readonly typescript?: boolean;
  readonly tsconfig?: string;
  readonly nodeargs?: string;
}

const OPTION_TYPES: Record<string, string> = {
  typescript: "boolean",
  tsconfig: "string",
  nodeargs: "string",
  packagemanager: "string",
};
const ALREADY_REPORTED = 32;
const GRACE_MS = 5000;
const cancelled = new AbortController();

function optionsOf(request: RunRequest): RuntimeOptions {
  const options = request.getInfo()?.getOptions()?.toJavaScript() ?? {};
  for (const [name, value] of Object.entries(options)) {
    if (!OPTION_TYPES[name]) throw new Error(`the stand-in language host does not implement the option ${name}`);
    if (typeof value !== OPTION_TYPES[name]) throw new Error(`${name} option must be a ${OPTION_TYPES[name]}`);
  }
  return options;
}

/** Quotes group words, and nothing is expanded. */
function wordsOf(nodeargs: string): string[] {
  return parse(nodeargs, (variable) => `$${variable}`).map((word) => {
    if (typeof word === "string") return word;
    throw new Error("the stand-in language host takes only plain words in nodeargs");
  });
}

function argumentsOf(request: RunRequest): string[] {
  const info = request.getInfo();
  if (!info) throw new Error("the engine named no program");
  const flags = {
    monitor: request.getMonitorAddress(),
    engine: engineAddress,
    organization: request.getOrganization(),
    project: request.getProject(),
    "root-directory": info.getRootDirectory(),
    stack: request.getStack(),
    pwd: info.getProgramDirectory(),
    parallel: String(request.getParallel()),
  };
  return [
    require.resolve("@pulumi/pulumi/cmd/run", { paths: [info.getProgramDirectory()] }),
    ...Object.entries(flags).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : [])),
    ...(request.getDryrun() ? ["--dry-run"] : []),
    info.getEntryPoint(),
    ...request.getArgsList(),
  ];
}

function environmentOf(request: RunRequest, { typescript = true, tsconfig }: RuntimeOptions): NodeJS.ProcessEnv {
  return {
    ...process.env,
    PULUMI_CONFIG: JSON.stringify(Object.fromEntries(request.getConfigMap().toArray())),
    PULUMI_CONFIG_SECRET_KEYS: JSON.stringify(request.getConfigsecretkeysList()),
    ...(typescript && { PULUMI_NODEJS_TYPESCRIPT: "true" }),
    ...(tsconfig && { PULUMI_NODEJS_TSCONFIG_PATH: tsconfig }),
  };
}

async function run(request: RunRequest, abandoned: AbortSignal): Promise<RunResponse> {
  const options = optionsOf(request);
  const program = spawn(process.execPath, [...wordsOf(options.nodeargs ?? ""), ...argumentsOf(request)], {
    env: environmentOf(request, options),
    stdio: ["ignore", "pipe", "pipe"],
  });
  program.stdout.pipe(process.stdout, { end: false });
  program.stderr.pipe(process.stderr, { end: false });
  const interrupt = (): void => {
    if (program.kill("SIGINT")) setTimeout(() => program.kill("SIGKILL"), GRACE_MS);
  };
  for (const signal of [cancelled.signal, abandoned]) signal.addEventListener("abort", interrupt);
  const [code] = (await once(program, "close")) as [number | null];
  const response = new RunResponse();
  if (code === ALREADY_REPORTED) return response.setBail(true);
  return code === 0 ? response : response.setError(`Program exited with non-zero exit code: ${code ?? -1}`);
}

servePlugin(LanguageRuntimeService, {
  getPluginInfo: () => new PluginInfo().setVersion(dependencies["@pulumi/pulumi"]),
  getRequiredPackages: () => new GetRequiredPackagesResponse(),
  run,
  cancel: () => {
    cancelled.abort();
    return new Empty();
  },
});
