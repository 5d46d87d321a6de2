import fs from "node:fs";
import path from "node:path";
import { NestorError, unlessUnreachable } from "../../../model/common/errors";
import type { RemoteChart } from "../../../model/topology/addons";
import { ADDON_ARCHIVE, addonSource, bundledPath } from "../../../model/upstream/sources";
import type { Stack } from "../../stack";
import { readNamed } from "../../stack/named-file";
import { entriesOf, inScratchFolder, writeAtomically } from "../../system/files";
import { attempt, describeFailure, TIMED_OUT, type Outcome } from "../../system/process";
import { toolPath } from "../../system/project";
import { readPassword } from "../../system/user-file";
import { filesOf, sourceFolder, storeFile } from "../sources/cache";
import { download } from "../sources/download";
import { isolation } from "../sources/helm";

const NO_ANSWER = /dial tcp|proxyconnect|i\/o timeout|deadline exceeded/;
const REMEDIES: readonly [RegExp, string][] = [
  [/\b40[13]\b|unauthorized|credential/i, "Check its username and its password_file."],
  [/x509|certificate/i, "If its CA is a private one, name that as the chart's ca_file."],
];

/** Helm takes a password in an argument, which others could see, or in its own files. */
async function pull(stack: Stack, addon: string, chart: RemoteChart, folder: string): Promise<Outcome> {
  const { repository, name, version, username, passwordFile, caFile } = chart;
  const password = passwordFile && readNamed(stack, `the password_file of ${addon}`, passwordFile, readPassword);
  const ca = caFile && readNamed(stack, `the ca_file of ${addon}`, caFile, String);
  const helm = (...args: string[]): Promise<Outcome> =>
    attempt(toolPath("helm"), args, { cwd: folder, env: isolation(folder), timeoutSeconds: 120 });
  const configure = (file: string, content: object): void =>
    writeAtomically(path.join(folder, "helm", file), JSON.stringify(content));
  if (repository.startsWith("oci:")) {
    const auth = Buffer.from(`${username}:${password}`).toString("base64");
    const { host } = new URL(repository);
    // Docker Hub's login goes by an older address.
    const server = /^(registry-1\.)?docker\.io$/.test(host) ? "https://index.docker.io/v1/" : host;
    if (password) configure("registry/config.json", { auths: { [server]: { auth }, [host]: { auth } } });
    return helm("pull", `${repository}/${name}`, "--version", version, ...(ca ? ["--ca-file", ca] : []));
  }
  configure("repositories.yaml", {
    repositories: [{ name: "addon", url: repository, username, password, caFile: ca }],
  });
  const updated = await helm("repo", "update", "--fail-on-repo-update-fail");
  // It gives the cause on stdout.
  if (updated.exitCode !== 0) return { ...updated, stderr: updated.stdout.replace(/^Hang tight.*\n/, "") };
  return helm("pull", `addon/${name}`, "--version", version);
}

/** The archive's path in the cache. Undefined if its host is out of reach. */
export async function cachedChart(stack: Stack, addon: string, chart: RemoteChart): Promise<string | undefined> {
  const { repository, name, version } = chart;
  const source = addonSource(chart);
  const archive = path.join(sourceFolder(source), ADDON_ARCHIVE);
  if (await filesOf(source, { fetch: false })) return archive;
  const { mirror } = stack.topology.site;
  const mirrored =
    mirror && (await download(`${mirror}/${bundledPath(source, ADDON_ARCHIVE)}`).catch(unlessUnreachable));
  const content =
    mirrored ||
    (await inScratchFolder(async (folder) => {
      const outcome = await pull(stack, addon, chart, folder);
      const pulled = entriesOf(folder).find((entry) => entry.endsWith(".tgz"));
      if (outcome.exitCode === 0 && pulled) return fs.readFileSync(path.join(folder, pulled));
      if (outcome.exitCode === TIMED_OUT || NO_ANSWER.test(outcome.stderr)) return undefined;
      const said = describeFailure(outcome);
      const [, remedy = "Check the three in the topology."] = REMEDIES.find(([sign]) => sign.test(said)) ?? [];
      throw new NestorError(`Cannot get the chart ${name} ${version} from ${repository}. ${remedy}\n${said}`);
    }));
  if (!content) return undefined;
  storeFile(source, ADDON_ARCHIVE, content, repository);
  return archive;
}
