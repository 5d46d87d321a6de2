import execa from "execa";
import { once } from "node:events";
import path from "node:path";
import type { Readable } from "node:stream";

/** Adds `milliseconds` to every round trip out of this network namespace, which must be the benchmark's own. */
export async function withDelay<T>(milliseconds: number, work: () => Promise<T>): Promise<T> {
  const line = execa("python3", [path.join(__dirname, "delay-line.py"), String(milliseconds)]);
  await Promise.race([line, once(line.stdout as Readable, "data")]);
  try {
    return await work();
  } finally {
    line.stdin?.end();
    await line;
  }
}
