import fs from "node:fs";
import path from "node:path";
import type { BuildOptions } from "esbuild";
import { z } from "zod";
import { readIfPresent, writeAtomically } from "../../../adapters/system/files";
import { cacheRoot, packageRoot } from "../../../adapters/system/project";
import { sha256 } from "../../../model/common/digest";
import { parsedAs } from "../../../model/common/json";

export type PortalFiles = Readonly<Record<string, string>>;

/** All that the bundle may import from, and so all that its cache key must cover. */
const SOURCE_FOLDERS = ["artifacts/portal", "model/contract", "model/topology"];

const BUILDS: Readonly<Record<string, BuildOptions>> = {
  "server.js": { entryPoints: ["artifacts/portal/main.ts"], platform: "node", target: "node20" },
  "page.js": { entryPoints: ["artifacts/portal/browser/page.ts"], target: "es2022" },
  "page.css": { entryPoints: ["artifacts/portal/browser/page.css"] },
};

function sourcesIn(root: string): string[] {
  return SOURCE_FOLDERS.flatMap((folder) =>
    fs
      .readdirSync(path.join(root, folder), { recursive: true, encoding: "utf8" })
      .filter((file) => /\.(ts|css)$/.test(file))
      .map((file) => `${folder}/${file}`),
  ).sort();
}

function build(root: string, sources: readonly string[], options: BuildOptions): string {
  // Plans are synchronous, and esbuild must not load when the cache answers.
  // eslint-disable-next-line @typescript-eslint/no-require-imports
  const { buildSync } = require("esbuild") as typeof import("esbuild");
  const { outputFiles, metafile } = buildSync({
    ...options,
    // Paths in the output are relative to it, and no tsconfig.json above it has a say.
    absWorkingDir: root,
    tsconfigRaw: { compilerOptions: { strict: true } },
    bundle: true,
    write: false,
    metafile: true,
  });
  const stray = Object.keys(metafile.inputs).find((input) => !sources.includes(input));
  if (stray) throw new Error(`The portal imports ${stray}, which is outside ${SOURCE_FOLDERS.join(", ")}.`);
  return outputFiles.map(({ text }) => text).join("");
}

/** The portal's program and assets, by file name. The same sources give the same bytes wherever they lie. */
export function portalFiles(root: string = packageRoot): PortalFiles {
  const sources = sourcesIn(root);
  const contents = sources.map((source) => fs.readFileSync(path.join(root, source), "utf8"));
  const tooling = [__filename, require.resolve("esbuild/package.json")].map((file) => fs.readFileSync(file, "utf8"));
  const key = sha256(JSON.stringify([sources, contents, tooling]));
  const cacheFile = path.join(cacheRoot(), "portal", `${key}.json`);
  const cached = parsedAs(z.record(z.string(), z.string()), readIfPresent(cacheFile) ?? "");
  if (cached) return cached;

  const files = Object.fromEntries(
    Object.entries(BUILDS).map(([name, options]) => [name, build(root, sources, options)]),
  );
  try {
    writeAtomically(cacheFile, JSON.stringify(files), 0o644);
  } catch {
    // A read-only cache only costs time.
  }
  return files;
}
