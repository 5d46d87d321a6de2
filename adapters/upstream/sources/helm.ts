import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import { describeSource, type Source } from "../../../model/upstream/sources";
import { attempt, describeFailure, run } from "../../system/process";
import { toolPath } from "../../system/project";
import type { SourceFiles } from "./cache";
import { inScratchFolder } from "../../system/files";
import { parseManifests } from "./manifest-text";

export interface Release {
  readonly name: string;
  readonly namespace: string;
  readonly kubernetesVersion: string;
  /** Each is laid over those before it. */
  readonly values: readonly Readonly<Record<string, unknown>>[];
}

/** Helm wants every dependency present, even one that is switched off. */
export async function withoutDependencies(chartYaml: Buffer | string): Promise<string> {
  const { parse } = await import("yaml");
  return JSON.stringify({ ...(parse(chartYaml.toString()) as object), dependencies: [] });
}

/** Writes the very bytes that were checked, and returns the chart's path. */
async function layOutChart(source: Source, files: SourceFiles, folder: string): Promise<string> {
  const chart = path.join(folder, "chart");
  for (const [file, content] of [...files, ...Object.entries(source.adds ?? {})]) {
    const target = path.join(chart, file);
    fs.mkdirSync(path.dirname(target), { recursive: true });
    fs.writeFileSync(target, file === "Chart.yaml" ? await withoutDependencies(content) : content);
  }
  return source.kind === "chart" ? path.join(chart, ...files.keys()) : chart;
}

/** Helm sees no cluster, and none of the user's repositories or plugins. */
export function isolation(folder: string): NodeJS.ProcessEnv {
  const inherited = Object.keys(process.env).filter((name) => name.startsWith("HELM_"));
  return {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    ...Object.fromEntries(["CACHE", "CONFIG", "DATA"].map((home) => [`HELM_${home}_HOME`, path.join(folder, "helm")])),
    KUBECONFIG: path.join(folder, "no-cluster"),
  };
}

export function renderChart(source: Source, files: SourceFiles, release: Release): Promise<string> {
  return inScratchFolder(async (folder) => {
    const valueFiles = release.values.flatMap((values, index) => {
      const file = path.join(folder, `values-${index}.json`);
      fs.writeFileSync(file, JSON.stringify(values));
      return ["--values", file];
    });
    const args = [
      ...["template", release.name, await layOutChart(source, files, folder), "--namespace", release.namespace],
      ...["--kube-version", release.kubernetesVersion, "--include-crds", "--no-hooks", ...valueFiles],
      ...(source.remoteSchema ? ["--skip-schema-validation"] : []),
    ];
    const outcome = await attempt(toolPath("helm"), args, { env: isolation(folder) });
    if (outcome.exitCode === 0) return outcome.stdout;
    throw new NestorError(
      `The chart ${describeSource(source)} does not render. If the topology overrides its values, check them first.\n` +
        describeFailure(outcome),
    );
  });
}

export function defaultsOf(source: Source, files: SourceFiles): Promise<unknown> {
  return inScratchFolder(async (folder) => {
    const args = ["show", "values", await layOutChart(source, files, folder)];
    const text = await run(toolPath("helm"), args, { env: isolation(folder) });
    return (await parseManifests(text, `The values of ${describeSource(source)}`))[0];
  });
}
