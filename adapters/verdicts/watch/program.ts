// The watch's program: `status`'s own sources in one file, and the scripts that they send to nodes.
import fs from "node:fs";
import path from "node:path";
import { build, type Plugin } from "esbuild";
import { PROGRAM } from "../../../model/verdicts/watch/layout";
import { packageRoot } from "../../system/project";

const ARTIFACTS = ["ansible/module_utils/node_state.py", "dns-query.py", "http-get.py"].map((it) => `artifacts/${it}`);
/** The other lazy imports lead to what only an operator's machine has: drivers, tools and the engine. */
const LAZY_AND_NEEDED = /^(\.\/(client-node\.bundle|backups)|proper-lockfile)$/;

const onlyWhatItUses: Plugin = {
  name: "only-what-it-uses",
  setup(builder) {
    builder.onResolve({ filter: /./ }, ({ path: named, kind, importer, resolveDir }) => {
      if (!importer.endsWith(".ts")) return undefined;
      if (kind === "dynamic-import" && !LAZY_AND_NEEDED.test(named)) return { external: true };
      const file = path.resolve(resolveDir, `${named}.ts`);
      return fs.existsSync(file) ? { path: file, sideEffects: false } : undefined;
    });
  },
};

/** By path in its folder on a node. The same sources give the same bytes wherever they lie. */
export async function programFiles(): Promise<Record<string, string>> {
  const { outputFiles } = await build({
    entryPoints: ["adapters/verdicts/watch/main.ts"],
    absWorkingDir: packageRoot,
    tsconfigRaw: { compilerOptions: { strict: true } },
    platform: "node",
    // Debian 12 and Ubuntu 24.04 have it.
    target: "node18",
    bundle: true,
    // It also drops the paths of the packages, which depend on how nestor was installed.
    minify: true,
    legalComments: "none",
    write: false,
    logLevel: "silent",
    alias: { "whatwg-url": "url" },
    plugins: [onlyWhatItUses],
  });
  const artifacts = ARTIFACTS.map((file) => [file, fs.readFileSync(path.join(packageRoot, file), "utf8")] as const);
  return { [PROGRAM]: outputFiles.map(({ text }) => text).join(""), ...Object.fromEntries(artifacts) };
}
