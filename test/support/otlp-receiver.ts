// Takes logs over OTLP/HTTP, at the path that Loki has for it.
import { once } from "node:events";
import http from "node:http";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";

export interface LogLine {
  readonly resource: Record<string, string>;
  readonly attributes: Record<string, string>;
  readonly nanoseconds: bigint;
  readonly text: string;
}

/** The bytes of each occurrence of a field in a protobuf message. */
function fields(message: Buffer, wanted: number): Buffer[] {
  const found: Buffer[] = [];
  let at = 0;
  const varint = (): number => {
    const byte = message[at++]!;
    return byte < 128 ? byte : byte - 128 + 128 * varint();
  };
  while (at < message.length) {
    const tag = varint();
    const wire = tag & 7;
    if (wire === 0) varint();
    const length = wire === 2 ? varint() : ({ 1: 8, 5: 4 }[wire] ?? 0);
    if (tag >> 3 === wanted) found.push(message.subarray(at, at + length));
    at += length;
  }
  return found;
}

const under = (message: Buffer, ...path: number[]): Buffer[] =>
  path.reduce((messages, field) => messages.flatMap((one) => fields(one, field)), [message]);
const textAt = (message: Buffer, ...path: number[]): string => under(message, ...path).join("");
const mapOf = (pairs: Buffer[]) => Object.fromEntries(pairs.map((pair) => [textAt(pair, 1), textAt(pair, 2, 1)]));

function linesOf(request: Buffer): LogLine[] {
  return under(request, 1).flatMap((logs) =>
    under(logs, 2, 2).map((record) => ({
      resource: mapOf(under(logs, 1, 1)),
      attributes: mapOf(under(record, 6)),
      nanoseconds: under(record, 1)[0]?.readBigUInt64LE() ?? 0n,
      text: textAt(record, 5, 1),
    })),
  );
}

export function otlpReceiver(host: string, port: number) {
  const state = { lines: [] as LogLine[], status: 204, refused: 0, largestRequest: 0 };
  const server = http.createServer(async (request, response) => {
    const body = gunzipSync(await buffer(request));
    const status = request.url === "/otlp/v1/logs" ? state.status : 404;
    state.largestRequest = Math.max(state.largestRequest, body.length);
    if (status === 204) state.lines.push(...linesOf(body));
    else state.refused++;
    response.writeHead(status).end();
  });
  return Object.assign(state, {
    start: () => once(server.listen(port, host), "listening"),
    stop: () => new Promise((resolve) => server.close(resolve).closeAllConnections()),
  });
}
