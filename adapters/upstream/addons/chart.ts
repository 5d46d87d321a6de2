// Reads what the topology names for an add-on's chart.
import type { Addon } from "../../../model/topology/addons";
import { releaseNameOf } from "../../../model/topology/addons";
import { builtInKinds } from "../../../model/upstream/charts/kinds";
import { unpackRecord } from "../../../model/upstream/charts/release-record";
import { isMapping, stringsIn } from "../../../model/upstream/objects";
import type { Stack } from "../../stack";
import { readNamed } from "../../stack/named-file";
import { MAX_YAML_BYTES, yamlDocuments } from "../../stack/yaml-documents";
import { inScratchFolder } from "../../system/files";
import { fileError, readText, shownPath } from "../../system/user-file";
import { ensureTools } from "../../toolchain";
import { chartAt } from "../charts/files";
import { releaseOf, type ChartRelease, type ReleaseSite } from "../charts/release";
import { Renderer, unlessUnrendered, type Chart, type Secrets } from "../charts/render";
import { cachedChart } from "./remote-chart";
import { readSecretFile } from "./secret-files";

function readValues(file: string): string {
  const text = readText(file, MAX_YAML_BYTES);
  if (!yamlDocuments(text, shownPath(file)).every((document) => isMapping(document.toJS() ?? {})))
    throw fileError(file, "this is not a mapping of values. Write lines such as `key: value`.");
  return text;
}

function mapped<T, U>(record: Readonly<Record<string, T>>, change: (one: T) => U): Record<string, U> {
  return Object.fromEntries(Object.entries(record).map(([key, one]) => [key, change(one)]));
}

/** A secret that was mounted as nestor 0.2.0 read its file stays as it is, until the file changes. */
async function secretsToMount(chart: Chart, site: ReleaseSite, warn: (text: string) => void): Promise<Secrets> {
  const { secretFiles: files = {} } = chart;
  const secrets = { ...chart.secrets };
  const differing = Object.entries(files).filter(([, { secret, former }]) => secret !== former);
  const mounted = new Set(differing.length > 0 ? stringsIn(await site.mounted()) : []);
  if (mounted.size === 0) return secrets;
  const { kubernetesVersion } = site;
  const {
    kinds = builtInKinds(kubernetesVersion),
    revision = 1,
    time = new Date().toISOString(),
    draws = {},
  } = site.record ? unpackRecord(site.record) : {};
  await inScratchFolder(async (folder) => {
    const renderer = new Renderer(chart, folder);
    const conditions = { kubernetesVersion, kinds, revision, time, lookUp: async () => undefined };
    const textsWith = async (given: Secrets): Promise<string[]> =>
      stringsIn((await renderer.render({ ...conditions, secrets: given, drawn: ({ key }) => draws[key] })).objects);
    const formers = mapped(files, ({ former }) => former);
    // What does not render was never mounted.
    const live = (await textsWith(formers).catch(unlessUnrendered))?.filter((text) => mounted.has(text)) ?? [];
    for (const [value, { file, secret, former }] of live.length > 0 ? differing : []) {
      const after = new Set(await textsWith({ ...formers, [value]: secret }));
      if (live.every((text) => after.has(text))) continue;
      secrets[value] = former;
      warn(
        `${value} of the add-on ${chart.release} was mounted with blank lines, a byte order mark or re-encoded bytes ` +
          `from ${shownPath(file)}, and keeps that value. To change it, put a new secret in that file.`,
      );
    }
  });
  return secrets;
}

/** Undefined for a chart that is neither cached nor within reach. */
export async function addonRelease(
  stack: Stack,
  addon: Addon,
  site: ReleaseSite,
  warn: (text: string) => void,
): Promise<ChartRelease | undefined> {
  const { name, namespace, values, chart: source } = addon;
  await ensureTools(["helm"], { root: stack.root, progress: console.error });
  const valuesTexts = addon.valuesFiles.map((file) =>
    readNamed(stack, `the values_files of ${name}`, file, readValues),
  );
  const secretFiles = mapped(addon.secretFiles, (file) =>
    readNamed(stack, `the secret_files of ${name}`, file, readSecretFile),
  );
  const named = source && ("path" in source ? source.path : await cachedChart(stack, name, source));
  if (!named) return undefined;
  const chart: Chart = {
    origin: `The chart of the add-on ${name}`,
    release: releaseNameOf(addon),
    files: await readNamed(stack, `the chart of ${name}`, named, chartAt),
    secrets: mapped(secretFiles, ({ secret }) => secret),
    ...{ namespace, valuesTexts, values, secretFiles },
  };
  return releaseOf({ ...chart, secrets: await secretsToMount(chart, site, warn) }, site);
}
