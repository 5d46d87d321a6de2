// One run of `helm template`, with all that would make two runs differ given to it.
import fs from "node:fs";
import path from "node:path";
import { digestOf, sha256 } from "../../../model/common/digest";
import { NestorError } from "../../../model/common/errors";
import type { KubeObject } from "../../../model/phase/kube-object";
import { callOf, type Draw } from "../../../model/upstream/charts/draws";
import { isHook } from "../../../model/upstream/charts/hooks";
import { instrumented } from "../../../model/upstream/charts/instrument";
import type { Lookup } from "../../../model/upstream/charts/release-record";
import { inNamespace } from "../../../model/upstream/objects";
import { helmPathOf, secretsIn, withSecrets } from "../../../model/upstream/secret-values";
import { attempt, describeFailure } from "../../system/process";
import { toolPath } from "../../system/project";
import { objectsIn } from "../addons/manifests";
import type { Secret, SecretFile } from "../addons/secret-files";
import { keptObjects } from "../sources/cache";
import { isolation } from "../sources/helm";
import { servingChartApi, type ChartApi } from "./api";
import { isCrdFile, layOut, type ChartFiles } from "./files";

/** By the value's dotted path. */
export type Secrets = Readonly<Record<string, Secret>>;

export interface Chart {
  /** Starts an error's sentence. */
  readonly origin: string;
  readonly release: string;
  readonly namespace: string;
  readonly files: ChartFiles;
  /** Each is laid over those before it, and `values` over all. */
  readonly valuesTexts: readonly string[];
  readonly values: object;
  readonly secrets: Secrets;
  readonly secretFiles?: Readonly<Record<string, SecretFile>>;
  readonly skipsSchema?: boolean;
}

export interface Conditions extends Omit<ChartApi, "answer"> {
  readonly revision: number;
  readonly time: string;
  /** In place of the chart's. */
  readonly secrets?: Secrets;
  /** Undefined lets Helm draw. */
  drawn(call: Pick<Draw, "key" | "name">): string | undefined;
}

export interface Rendered {
  /** Hooks and `crds/` included. */
  readonly objects: readonly KubeObject[];
  /** The names of those of `crds/`. */
  readonly crds: readonly string[];
  readonly draws: readonly Draw[];
  readonly lookups: Readonly<Record<string, unknown>>;
  readonly notes: string;
  readonly digest: string;
}

export class RenderError extends NestorError {
  constructor(
    message: string,
    /** It may then render against a cluster that has the object. */
    readonly hasLookedUp: boolean,
  ) {
    super(message);
  }
}

/** For `catch`: a render that only informs another may fail. */
export function unlessUnrendered(error: unknown): undefined {
  if (!(error instanceof RenderError)) throw error;
}

/** JSON leaves these as they are, and Helm's YAML parser refuses or changes them. */
const UNSAFE_IN_YAML = /[\u007F-\u009F\u2028\u2029\uFEFF\uFFFE\uFFFF]/g;
const SOURCE = /^---\n# Source: [^/\n]*\/(.*)\n/m;
/**
 * Without --validate, Helm adds APIs of its own list that no cluster serves any more. With it, Helm would refuse an
 * object whose CRD comes with it, so the objects reach that check as comments.
 */
const AGAINST_OUR_API = [
  ...["--validate", "--dry-run=server", "--disable-openapi-validation"],
  ...["--post-renderer", "sed", "--post-renderer-args", "s/^/#/"],
];

/** Hooks come last, and don't go through the post-renderer. */
function uncommented(output: string): string {
  const end = /^(?!#)/m.exec(output.replace(/[\r\u2028\u2029]/g, " "))?.index ?? output.length;
  return output.slice(0, end).replace(/(^|\n)#/g, "$1") + output.slice(end);
}

export class Renderer {
  private laidOut?: Promise<void>;
  /** Parsing a large CRD takes longer than Helm does, and most files come out the same in each render. */
  private readonly parsed = new Map<string, Promise<KubeObject[]>>();

  /** `folder` is private, and outlives the renders. */
  constructor(
    readonly chart: Chart,
    private readonly folder: string,
  ) {}

  /** Of the chart and its values. A file that the system or an editor hides in a folder does not count. */
  inputsDigest(): string {
    const { files, valuesTexts, values, secrets } = this.chart;
    const shown = [...files].filter(([file]) => !/(^|\/)\./.test(file));
    return digestOf([
      shown.map(([file, content]) => `${file} ${sha256(content)}`).sort(),
      valuesTexts,
      values,
      secrets,
    ]);
  }

  /** Those of every `crds/`, even of a subchart that is turned off. */
  async crds(): Promise<KubeObject[]> {
    const files = [...this.chart.files].filter(([file]) => isCrdFile(file));
    return (await Promise.all(files.map(([file, content]) => this.objectsOf(file, content.toString())))).flat();
  }

  async render(conditions: Conditions): Promise<Rendered> {
    const { secrets = this.chart.secrets, revision } = conditions;
    const [draws, lookups] = [[] as Draw[], {} as Record<string, unknown>];
    const ranks = new Map<string, number>();
    let notes = "";
    const answer = ([question, text, file, ...args]: readonly unknown[]): string => {
      const given = String(text);
      if (question === "now") return conditions.time;
      if (question === "revision") return String(revision);
      if (question === "tpl") return instrumented(given, digestOf(given));
      if (question === "notes") notes = given.trim();
      if (question === "drew") draws.push({ ...(draws.pop() as Draw), value: given });
      if (question !== "draw") return "";
      const call = callOf(given, String(file), args);
      ranks.set(call, (ranks.get(call) ?? 0) + 1);
      const draw = { key: `${call}.${ranks.get(call)}`, name: given, args };
      const value = conditions.drawn(draw) ?? "";
      draws.push({ ...draw, value });
      return value;
    };
    const lookUp = async (lookup: Lookup): Promise<unknown> =>
      (lookups[JSON.stringify(lookup)] ??= (await conditions.lookUp(lookup)) ?? null);

    await (this.laidOut ??= layOut(this.chart.files, path.join(this.folder, "chart")));
    const run = fs.mkdtempSync(path.join(this.folder, "run-"));
    const { args, input } = this.valuesFor(secrets, run);
    const outcome = await servingChartApi({ ...conditions, lookUp, answer }, (kubeconfig) => {
      const env = {
        ...isolation(run),
        KUBECONFIG: path.join(run, "kubeconfig"),
        KUBECACHEDIR: run,
        TZ: "UTC",
        LC_ALL: "C",
      };
      fs.writeFileSync(env.KUBECONFIG, kubeconfig, { mode: 0o600 });
      const { release, namespace, skipsSchema } = this.chart;
      const all = [
        ...["template", release, "../chart", "--namespace", namespace, "--include-crds", "--skip-tests"],
        ...[...AGAINST_OUR_API, ...args],
        ...(revision > 1 ? ["--is-upgrade"] : []),
        ...(skipsSchema ? ["--skip-schema-validation"] : []),
      ];
      return attempt(toolPath("helm"), all, { cwd: run, env, input });
    });
    if (outcome.exitCode !== 0) {
      const hidden = [...Object.values(secrets), ...secretsIn(draws, lookups)];
      const said = hidden
        .flatMap((one) => [one.toString(), Buffer.from(one).toString("base64")])
        .reduce((text, one) => text.replaceAll(one, "[secret]"), describeFailure(outcome))
        .replace(/\/Answer\/[^\s"]+/g, "");
      const message = `${this.chart.origin} does not render. Check its values.\n${said}`;
      throw new RenderError(message, Object.keys(lookups).length > 0);
    }
    return { ...(await this.split(uncommented(outcome.stdout))), draws, lookups, notes };
  }

  private async split(output: string): Promise<Pick<Rendered, "objects" | "crds" | "digest">> {
    const [, ...parts] = `${output}\n`.split(SOURCE);
    const [objects, crds] = [[] as KubeObject[], [] as string[]];
    for (let at = 0; at < parts.length; at += 2) {
      const [file = "", text = ""] = parts.slice(at);
      const found = await this.objectsOf(file, text);
      objects.push(...found);
      if (isCrdFile(file)) crds.push(...found.filter((it) => !isHook(it)).map(({ metadata }) => metadata.name));
    }
    return { objects: inNamespace(objects, this.chart.namespace), crds, digest: digestOf(objects) };
  }

  private objectsOf(file: string, text: string): Promise<KubeObject[]> {
    const key = text.trimEnd();
    const parse = (): Promise<KubeObject[]> =>
      objectsIn(`${key}\n`, `${this.chart.origin}, in ${file}`, { isGenerated: true });
    // Those of `crds/` are no templates, so they hold no secret.
    const objects = this.parsed.get(key) ?? (isCrdFile(file) ? keptObjects("crds", key, parse) : parse());
    this.parsed.set(key, objects);
    return objects;
  }

  /** Texts go through stdin and bytes stay in their own file, so that no secret is copied to a disk or an argument. */
  private valuesFor(secrets: Secrets, folder: string): { args: string[]; input: string } {
    const { valuesTexts, values, secretFiles = {} } = this.chart;
    const args: string[] = [];
    for (const [index, text] of valuesTexts.entries()) {
      fs.writeFileSync(path.join(folder, `values-${index}.yaml`), text, { mode: 0o600 });
      args.push("--values", `values-${index}.yaml`);
    }
    const texts: Record<string, string> = {};
    for (const [index, [value, secret]] of Object.entries(secrets).entries()) {
      texts[value] = typeof secret === "string" ? secret : "";
      if (typeof secret === "string") continue;
      const own = secretFiles[value];
      if (secret === own?.secret) fs.symlinkSync(own.file, path.join(folder, `secret-${index}`));
      else fs.writeFileSync(path.join(folder, `secret-${index}`), secret);
      args.push("--set-file", `${helmPathOf(values, value)}=secret-${index}`);
    }
    const input = JSON.stringify(withSecrets(values, texts)).replace(
      UNSAFE_IN_YAML,
      (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`,
    );
    return { args: [...args, "--values", "-"], input };
  }
}
