import dgram from "node:dgram";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";
import { runOnNode } from "../../adapters/hosts/ssh";
import { packageRoot } from "../../adapters/system/project";
import type { Bench } from "./mounted";

/** A resolver that gives every name the same address. */
export async function startResolver(address: string, answer: string) {
  const socket = dgram.createSocket("udp4").on("message", (query, { port, address: client }) => {
    const question = query.subarray(12, query.indexOf(0, 12) + 5);
    const header = [query[0]!, query[1]!, 0x81, 0x80, 0, 1, 0, 1, 0, 0, 0, 0];
    const record = [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 1, 0, 4, ...answer.split(".").map(Number)];
    socket.send(Buffer.from([...header, ...question, ...record]), port, client);
  });
  await once(socket.bind(0, address), "listening");
  return { server: `${address}:${socket.address().port}`, stop: () => socket.close() };
}

/** Asks the cluster's DNS, from a node. */
export function resolveInCluster({ project, name }: Bench, host: string) {
  const input = fs.readFileSync(path.join(packageRoot, "artifacts/dns-query.py"), "utf8");
  return runOnNode(project.stack(name), "cp1", ["python3", "-", "10.96.0.10", host], { input });
}
