// Stands in for pulumi-resource-command where Pulumi's releases cannot be downloaded. It knows one resource type.
import { credentials } from "@grpc/grpc-js";
import { EngineClient } from "@pulumi/pulumi/proto/engine_grpc_pb";
import { LogRequest, LogSeverity } from "@pulumi/pulumi/proto/engine_pb";
import { PluginInfo } from "@pulumi/pulumi/proto/plugin_pb";
import { ResourceProviderService } from "@pulumi/pulumi/proto/provider_grpc_pb";
import * as rpc from "@pulumi/pulumi/proto/provider_pb";
import { Empty } from "google-protobuf/google/protobuf/empty_pb";
import { Struct, type JavaScriptValue } from "google-protobuf/google/protobuf/struct_pb";
import { randomBytes } from "node:crypto";
import { dependencies } from "../../package.json";
import { problemWith, type CommandInputs, type CommandOutput } from "./command-inputs";
import { execute } from "./command-process";
import { engineAddress, servePlugin } from "./plugin-server";

type State = CommandInputs & CommandOutput;
type Change = rpc.CreateRequest | rpc.UpdateRequest | rpc.DeleteRequest;

const TYPE = "command:local:Command";
const engine = new EngineClient(engineAddress, credentials.createInsecure());
const running = new Set<AbortController>();
let cancelled = false;

function refuseOtherTypes(request: { getType(): string }): void {
  if (request.getType() === TYPE) return;
  throw new Error(`the stand-in command provider implements ${TYPE} only, not ${request.getType()}`);
}

function stateOf(properties: Struct | undefined): State {
  return { stdout: "", stderr: "", ...properties?.toJavaScript() };
}

function structOf(state: State): Struct {
  return Struct.fromJavaScript(state as unknown as Record<string, JavaScriptValue>);
}

function logStatus(urn: string, line: string): Promise<void> {
  const entry = new LogRequest().setSeverity(LogSeverity.INFO).setUrn(urn).setMessage(line).setEphemeral(true);
  return new Promise((resolve) => engine.log(entry, () => resolve()));
}

async function apply(request: Change, text: string | undefined, state: State, abandoned: AbortSignal): Promise<State> {
  if (!text) return state;
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  const timer = request.getTimeout() > 0 ? setTimeout(abort, request.getTimeout() * 1000) : undefined;
  abandoned.addEventListener("abort", abort);
  if (cancelled) abort();
  running.add(stop);
  try {
    const log = (line: string): Promise<void> => logStatus(request.getUrn(), line);
    return { ...state, ...(await execute({ text, state, stop: stop.signal, log })) };
  } finally {
    clearTimeout(timer);
    running.delete(stop);
  }
}

servePlugin(ResourceProviderService, {
  getPluginInfo: () => new PluginInfo().setVersion(dependencies["@pulumi/command"]),
  // These two empty answers leave secrets, previews and diffs to the engine.
  configure: () => new rpc.ConfigureResponse(),
  diff: () => new rpc.DiffResponse(),

  check(request: rpc.CheckRequest): rpc.CheckResponse {
    refuseOtherTypes(request);
    const response = new rpc.CheckResponse().setInputs(request.getNews());
    for (const [input, value] of Object.entries(request.getNews()?.toJavaScript() ?? {})) {
      const problem = problemWith(input, value);
      if (problem) response.addFailures(new rpc.CheckFailure().setProperty(input).setReason(problem));
    }
    return response;
  },

  read(request: rpc.ReadRequest): rpc.ReadResponse {
    refuseOtherTypes(request);
    const response = new rpc.ReadResponse().setId(request.getId());
    return response.setProperties(request.getProperties()).setInputs(request.getInputs());
  },

  async create(request: rpc.CreateRequest, abandoned: AbortSignal): Promise<rpc.CreateResponse> {
    const inputs = stateOf(request.getProperties());
    const state = await apply(request, inputs.create, inputs, abandoned);
    const id = request.getName() + randomBytes(4).toString("hex");
    return new rpc.CreateResponse().setId(id).setProperties(structOf(state));
  },

  async update(request: rpc.UpdateRequest, abandoned: AbortSignal): Promise<rpc.UpdateResponse> {
    const { stdout, stderr } = stateOf(request.getOlds());
    const inputs = { ...stateOf(request.getNews()), stdout, stderr };
    const state = await apply(request, inputs.update ?? inputs.create, inputs, abandoned);
    return new rpc.UpdateResponse().setProperties(structOf(state));
  },

  async delete(request: rpc.DeleteRequest, abandoned: AbortSignal): Promise<Empty> {
    const state = stateOf(request.getProperties());
    await apply(request, state.delete, state, abandoned);
    return new Empty();
  },

  cancel(): Empty {
    cancelled = true;
    for (const stop of running) stop.abort();
    return new Empty();
  },
});
