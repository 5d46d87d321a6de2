import * as grpc from "@grpc/grpc-js";
import { messageOf } from "../../model/common/errors";

/** The signal fires when the engine gives the call up. */
export type Handler<Request> = (request: Request, abandoned: AbortSignal) => object | Promise<object>;

const MESSAGE_BYTES = 400 * 1024 * 1024;

/** The engine passes it to every plugin, as the last argument. */
export const engineAddress: string = process.argv.at(-1) ?? "";

function unary(handler: Handler<never>): grpc.handleUnaryCall<never, object> {
  return async (call, answer) => {
    const abandoned = new AbortController();
    call.on("cancelled", () => abandoned.abort());
    try {
      answer(null, await handler(call.request, abandoned.signal));
    } catch (error) {
      answer({ code: grpc.status.UNKNOWN, details: messageOf(error) });
    }
  };
}

/** Serves on loopback and prints the port, which is how the engine finds a plugin. Other methods are unimplemented. */
export function servePlugin(service: unknown, handlers: Record<string, Handler<never>>): void {
  const server = new grpc.Server({ "grpc.max_receive_message_length": MESSAGE_BYTES, "grpc.enable_channelz": 0 });
  const methods = Object.entries(handlers).map(([name, handler]) => [name, unary(handler)]);
  server.addService(service as grpc.ServiceDefinition, Object.fromEntries(methods));
  server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (error, port) => {
    if (error) throw error;
    process.stdout.write(`${port}\n`);
  });
  // A killed engine cannot close its plugins.
  const engine = process.ppid;
  setInterval(() => process.ppid !== engine && process.exit(1), 1000);
}
