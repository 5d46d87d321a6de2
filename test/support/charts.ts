import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { gzipSync } from "node:zlib";
import tar from "tar-stream";
import { cacheRoot } from "../../adapters/system/project";

/** A packaged chart that holds these files. */
export async function chartArchive(name: string, files: Record<string, string>): Promise<Buffer> {
  const pack = tar.pack();
  const all = { "Chart.yaml": `{apiVersion: v2, name: ${name}, version: 1.0.0}`, ...files };
  for (const [file, text] of Object.entries(all)) pack.entry({ name: `${name}/${file}` }, text);
  pack.finalize();
  const chunks: Buffer[] = [];
  for await (const chunk of pack) chunks.push(chunk);
  return gzipSync(Buffer.concat(chunks));
}

/** A value for XDG_CACHE_HOME that shares the tools, and holds no source. */
export function emptySourceCache(): string {
  const home = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-cache-"));
  fs.mkdirSync(path.join(home, "nestor"));
  for (const shared of ["tools", "compiled"]) {
    fs.mkdirSync(path.join(cacheRoot(), shared), { recursive: true });
    fs.symlinkSync(path.join(cacheRoot(), shared), path.join(home, "nestor", shared));
  }
  return home;
}
