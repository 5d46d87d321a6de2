import fs from "node:fs";
import path from "node:path";
import { sha256 } from "../../../model/common/digest";
import { NestorError } from "../../../model/common/errors";
import type { KubeObject } from "../../../model/phase/kube-object";
import type { Addon } from "../../../model/topology/addons";
import { mapStrings } from "../../../model/upstream/objects";
import { decoyOf, withoutSecrets, withSecrets, withSecretsMarked } from "../../../model/upstream/secret-values";
import type { Stack } from "../../stack";
import { findNamed, readNamed } from "../../stack/named-file";
import { inScratchFolder, readIfPresent, writeAtomically } from "../../system/files";
import { attempt, describeFailure } from "../../system/process";
import { opened, sealed } from "../../system/sealed-text";
import { toolPath } from "../../system/project";
import { ensureTools } from "../../toolchain";
import { isolation } from "../sources/helm";
import { objectsIn } from "./manifests";
import { cachedChart } from "./remote-chart";

type Secrets = Readonly<Record<string, string>>;

function digestsOf(place: string): string[] {
  if (!fs.statSync(place).isDirectory()) return [`${path.basename(place)} ${sha256(fs.readFileSync(place))}`];
  const entries = fs.readdirSync(place).filter((entry) => entry !== ".git");
  return entries.sort().flatMap((entry) => digestsOf(path.join(place, entry)));
}

function secretsOf(stack: Stack, { name, secretFiles }: Addon): Secrets {
  const secrets = Object.entries(secretFiles).map(([value, file]) => {
    // An editor ends a password with a line end. A key in PEM needs its own.
    const secret = readNamed(stack, `the secret_files of ${name}`, file).replace(/^\uFEFF?([^\r\n]*)(\r?\n)?$/, "$1");
    if (!secret) throw new NestorError(`${file} is empty. Write the value ${value} of the add-on ${name} in it.`);
    return [value, secret];
  });
  return Object.fromEntries(secrets);
}

/** The values go through stdin, so that no secret is on a disk or in an argument. */
function render(addon: Addon, args: readonly string[], secrets: Secrets): Promise<string> {
  return inScratchFolder(async (folder) => {
    const input = JSON.stringify(withSecrets(addon.values, secrets));
    const outcome = await attempt(toolPath("helm"), [...args, "--values", "-"], { env: isolation(folder), input });
    if (outcome.exitCode === 0) return outcome.stdout;
    const said = Object.values(secrets).reduce(
      (text, one) => text.replaceAll(one, "[secret]"),
      describeFailure(outcome),
    );
    throw new NestorError(`The chart of the add-on ${addon.name} does not render. Check its values.\n${said}`);
  });
}

/**
 * A chart that draws passwords or keys gives others each time. Its first draw is kept, until its inputs change.
 * It is sealed with those inputs, its secrets among them.
 */
async function steadyRender(file: string, inputs: unknown, once: () => Promise<string>): Promise<string> {
  const key = Buffer.from(sha256(JSON.stringify(inputs)), "hex");
  const kept = opened(readIfPresent(file) ?? "", key);
  if (kept !== undefined) return kept;
  const [text, again] = await Promise.all([once(), once()]);
  if (text !== again) writeAtomically(file, sealed(text, key));
  return text;
}

/** Undefined for a chart that is neither cached nor within reach. */
export async function chartObjects(stack: Stack, addon: Addon): Promise<KubeObject[] | undefined> {
  const { name, namespace, chart, values } = addon;
  if (!chart) return [];
  await ensureTools(["helm"], { root: stack.root, progress: console.error });
  const valuesFiles = addon.valuesFiles.map((file) => findNamed(stack, `the values_files of ${name}`, file));
  const secrets = secretsOf(stack, addon);
  const place = "path" in chart ? findNamed(stack, `the chart of ${name}`, chart.path) : await cachedChart(chart);
  if (!place) return undefined;
  const args = [
    ...["template", name, place, "--namespace", namespace, "--include-crds", "--no-hooks"],
    ...["--kube-version", stack.topology.kubernetesVersion, ...valuesFiles.flatMap((file) => ["--values", file])],
  ];
  const inputs = [[place, ...valuesFiles].map(digestsOf), namespace, stack.topology.kubernetesVersion, values, secrets];
  const file = path.join(stack.folder, "addons", `${name}.sealed`);
  const text = await steadyRender(file, inputs, () => render(addon, args, secrets));
  const origin = `The chart of the add-on ${name}`;
  const objects = await objectsIn(text, origin).catch((error: Error) => {
    // The parser quotes the lines around a fault.
    throw new NestorError(error.message.split("\n")[0]);
  });
  const decoys = Object.fromEntries(Object.entries(secrets).map(([value, secret]) => [value, decoyOf(secret)]));
  // A chart that parses its secret, such as a key, may fail on the decoy. A text is then secret if it holds one.
  const decoyed = await render(addon, args, decoys)
    .then((other) => objectsIn(other, origin))
    .catch(() => withoutSecrets(objects, Object.values(secrets)));
  const [shape, decoyedShape] = [objects, decoyed].map((all) => JSON.stringify(mapStrings(all, () => "")));
  if (Object.keys(secrets).length > 0 && shape !== decoyedShape) {
    throw new NestorError(
      `${origin} turns a secret into a number or a key, which state would hold in clear. Have it quoted.`,
    );
  }
  return withSecretsMarked(objects, decoyed);
}
