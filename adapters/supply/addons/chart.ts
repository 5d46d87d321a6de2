import fs from "node:fs";
import path from "node:path";
import { sha256 } from "../../../model/common/digest";
import { NestorError } from "../../../model/common/errors";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { Addon } from "../../../model/topology/addons";
import { isMapping, mapStrings, stringsIn } from "../../../model/upstream/objects";
import * as values from "../../../model/upstream/secret-values";
import type { Stack } from "../../stack";
import { readNamed } from "../../stack/named-file";
import { MAX_YAML_BYTES, yamlDocuments } from "../../stack/yaml-documents";
import { inScratchFolder, readIfPresent, writeAtomically } from "../../system/files";
import { attempt, describeFailure } from "../../system/process";
import { opened, sealed } from "../../system/sealed-text";
import { toolPath } from "../../system/project";
import { fileError, filesAt, MIB, readBytes, readText, shownPath } from "../../system/user-file";
import { ensureTools } from "../../toolchain";
import { isolation } from "../sources/helm";
import { objectsIn } from "./manifests";
import { cachedChart } from "./remote-chart";
import { readSecretFile, type Secret, type SecretFile } from "./secret-files";

type Secrets = Readonly<Record<string, Secret>>;

export interface ChartContext {
  warn(text: string): void;
  /** Every text of an add-on's objects in state, decrypted. Absent for a caller that mounts nothing. */
  mountedTexts?(addon: string): Promise<ReadonlySet<string>>;
}

/** Helm's own limit for a chart. */
const MAX_CHART_BYTES = 100 * MIB;
/** JSON leaves these as they are, and Helm's YAML parser refuses or changes them. */
const UNSAFE_IN_YAML = /[\u007F-\u009F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g;

function digestsOf(place: string): string[] {
  return filesAt(place).map((file) => `${path.basename(file)} ${sha256(readBytes(file, MAX_CHART_BYTES))}`);
}

function readValues(file: string): { text: string; digests: string[] } {
  const text = readText(file, MAX_YAML_BYTES);
  if (!yamlDocuments(text, shownPath(file)).every((document) => isMapping(document.toJS() ?? {})))
    throw fileError(file, "this is not a mapping of values. Write lines such as `key: value`.");
  return { text, digests: digestsOf(file) };
}

/** An add-on's chart with all its inputs but the secrets. */
class Chart {
  readonly origin: string;
  private readonly keptFile: string;

  constructor(
    private readonly stack: Stack,
    private readonly addon: Addon,
    private readonly place: string,
    private readonly valuesTexts: readonly string[],
    private readonly digests: readonly string[][],
    private readonly secretFiles: Readonly<Record<string, SecretFile>>,
  ) {
    this.origin = `The chart of the add-on ${addon.name}`;
    this.keptFile = path.join(stack.folder, "addons", `${addon.name}.sealed`);
  }

  /** Texts go through stdin and bytes stay in their own file, so that no secret is copied to a disk or an argument. */
  render(secrets: Secrets): Promise<string> {
    const { name, namespace } = this.addon;
    return inScratchFolder(async (folder) => {
      const args = ["template", name, this.place, "--namespace", namespace, "--include-crds", "--no-hooks"];
      args.push("--kube-version", this.stack.topology.kubernetesVersion);
      for (const [index, text] of this.valuesTexts.entries()) {
        fs.writeFileSync(path.join(folder, `values-${index}.yaml`), text, { mode: 0o600 });
        args.push("--values", `values-${index}.yaml`);
      }
      const texts: Record<string, string> = {};
      for (const [index, [value, secret]] of Object.entries(secrets).entries()) {
        texts[value] = typeof secret === "string" ? secret : "";
        if (typeof secret === "string") continue;
        const own = this.secretFiles[value];
        if (secret === own?.secret) fs.symlinkSync(own.file, path.join(folder, `secret-${index}`));
        else fs.writeFileSync(path.join(folder, `secret-${index}`), secret);
        args.push("--set-file", `${values.helmPathOf(this.addon.values, value)}=secret-${index}`);
      }
      const input = JSON.stringify(values.withSecrets(this.addon.values, texts)).replace(
        UNSAFE_IN_YAML,
        (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`,
      );
      const options = { cwd: folder, env: isolation(folder), input };
      const outcome = await attempt(toolPath("helm"), [...args, "--values", "-"], options);
      if (outcome.exitCode === 0) return outcome.stdout;
      const said = Object.values(secrets)
        .flatMap((one) => [one.toString(), Buffer.from(one).toString("base64")])
        .reduce((text, one) => text.replaceAll(one, "[secret]"), describeFailure(outcome));
      throw new NestorError(`${this.origin} does not render. Check its values.\n${said}`);
    });
  }

  /** The draw that `steadyRender` kept for these inputs, if any. */
  kept(secrets: Secrets): string | undefined {
    return opened(readIfPresent(this.keptFile) ?? "", this.keyOf(secrets));
  }

  /**
   * A chart that draws passwords or keys gives others each time. Its first draw is kept, until its inputs change.
   * It is sealed with those inputs, its secrets among them.
   */
  async steadyRender(secrets: Secrets): Promise<string> {
    const kept = this.kept(secrets);
    if (kept !== undefined) return kept;
    const [text, again] = await Promise.all([this.render(secrets), this.render(secrets)]);
    if (text !== again) writeAtomically(this.keptFile, sealed(text, this.keyOf(secrets)));
    return text;
  }

  objectsIn(text: string): Promise<KubeObject[]> {
    return objectsIn(text, `${this.origin}, as rendered`, { isGenerated: true });
  }

  private keyOf(secrets: Secrets): Buffer {
    const { addon, stack, digests } = this;
    const inputs = [digests, addon.namespace, stack.topology.kubernetesVersion, addon.values, secrets];
    return Buffer.from(sha256(JSON.stringify(inputs)), "hex");
  }
}

function mapped<T, U>(record: Readonly<Record<string, T>>, change: (one: T, key: string) => U): Record<string, U> {
  return Object.fromEntries(Object.entries(record).map(([key, one]) => [key, change(one, key)]));
}

/** A secret that was mounted as nestor 0.2.0 read its file stays as it is, until the file changes. */
async function secretsToMount(
  chart: Chart,
  { name }: Addon,
  files: Readonly<Record<string, SecretFile>>,
  context: ChartContext,
): Promise<Secrets> {
  const secrets = mapped(files, ({ secret }) => secret);
  const differing = Object.entries(files).filter(([, { secret, former }]) => secret !== former);
  const mounted = differing.length > 0 ? await context.mountedTexts?.(name) : undefined;
  if (!mounted?.size) return secrets;
  const formers = mapped(files, ({ former }) => former);
  // What does not render was never mounted.
  const before = chart.kept(formers) ?? (await chart.render(formers).catch(() => ""));
  const live = stringsIn(await chart.objectsIn(before)).filter((text) => mounted.has(text));
  for (const [value, { file, secret, former }] of live.length > 0 ? differing : []) {
    const after = new Set(stringsIn(await chart.objectsIn(await chart.render({ ...formers, [value]: secret }))));
    if (live.every((text) => after.has(text))) continue;
    secrets[value] = former;
    context.warn(
      `${value} of the add-on ${name} was mounted with blank lines, a byte order mark or re-encoded bytes from ` +
        `${shownPath(file)}, and keeps that value. To change it, put a new secret in that file.`,
    );
  }
  return secrets;
}

/** Undefined for a chart that is neither cached nor within reach. */
export async function chartObjects(
  stack: Stack,
  addon: Addon,
  context: ChartContext,
): Promise<KubeObject[] | undefined> {
  const { name, chart: source } = addon;
  if (!source) return [];
  await ensureTools(["helm"], { root: stack.root, progress: console.error });
  const given = addon.valuesFiles.map((file) => readNamed(stack, `the values_files of ${name}`, file, readValues));
  const files = mapped(addon.secretFiles, (file) =>
    readNamed(stack, `the secret_files of ${name}`, file, readSecretFile),
  );
  const named = "path" in source ? source.path : await cachedChart(source);
  if (!named) return undefined;
  const [place, own] = readNamed(stack, `the chart of ${name}`, named, (found) => [found, digestsOf(found)] as const);
  const digests = [own, ...given.map((file) => file.digests)];
  const chart = new Chart(
    stack,
    addon,
    place,
    given.map(({ text }) => text),
    digests,
    files,
  );
  const secrets = await secretsToMount(chart, addon, files, context);
  // A caller that can't see state may have other secrets than a mount, so it must not replace the kept draw.
  const objects = await chart.objectsIn(
    await (context.mountedTexts ? chart.steadyRender(secrets) : chart.render(secrets)),
  );
  for (const [value, secret] of Object.entries(secrets)) {
    if (typeof secret === "string" || values.holdsInBase64(objects, secret)) continue;
    throw new NestorError(
      `${chart.origin} does not put the binary secret ${value} through b64enc, so it would not arrive byte for byte. ` +
        `Save ${addon.secretFiles[value]} as UTF-8 if it is text, or else in base64 if the chart takes that.`,
    );
  }
  const texts = Object.values(secrets).map((one) => (typeof one === "string" ? one : one.toString("base64")));
  // A chart that parses its secret, such as a key, may fail on the decoy. A text is then secret if it holds one.
  const decoyed = await chart
    .render(mapped(secrets, values.decoyOf))
    .then((other) => chart.objectsIn(other))
    .catch(() => values.withoutSecrets(objects, texts));
  const [shape, decoyedShape] = [objects, decoyed].map((all) => JSON.stringify(mapStrings(all, () => "")));
  if (texts.length > 0 && shape !== decoyedShape) {
    throw new NestorError(
      `${chart.origin} turns a secret into a number or a key, which state would hold in clear. Have it quoted.`,
    );
  }
  return values.withSecretsMarked(objects, decoyed);
}
