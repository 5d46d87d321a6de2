// Python, without which no role runs, for a host that came with sshd and sudo alone.
import { NestorError, unlessUnreachable } from "../../model/common/errors";
import { writeFileCommand } from "../../model/common/shell";
import type { AptSources } from "../../model/cluster/package-sources";
import { DEBIAN_PACKAGES } from "../../model/cluster/package-sources/packages";
import { withRemedy } from "../../model/cluster/package-sources/remedies";
import { settingsOf } from "../ansible/variables";
import type { Work } from "../cluster/session";
import { describeFailure } from "../system/process";
import { attemptChange, changeNode } from "../hosts/change";
import { attemptOnNode } from "../hosts/ssh";
import { allFinished } from "../toolchain/cache";
import { packageSourcesOf } from "../ansible/package-sources";

const SYSTEM_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt";
const HOST_SOURCES = [
  "-oDir::Etc::SourceList=/etc/apt/sources.list",
  "-oDir::Etc::SourceParts=/etc/apt/sources.list.d",
];

async function install({ stack, progress }: Work, node: string, apt: AptSources): Promise<void> {
  const { folder } = apt;
  const name = "install-python";
  const write = (file: string, input: string): Promise<string> =>
    changeNode(stack, node, { name, command: writeFileCommand(`${folder}/${file}`) }, { input });
  const debian = apt.sources.find((source) => source.name === "debian");
  const { url, proxy } = debian ?? { url: "this host's own sources", proxy: apt.proxy };
  const complaints: string[] = [];
  const withApt = async (program: string, ...args: string[]): Promise<boolean> => {
    const command = ["env", "DEBIAN_FRONTEND=noninteractive", "LC_ALL=C", program, "-c", `${folder}/apt.conf`, ...args];
    const outcome = await attemptChange(stack, node, { name, command }, { timeoutSeconds: 900 });
    if (outcome.exitCode !== 0) complaints.push(describeFailure(outcome));
    return outcome.exitCode === 0;
  };

  progress(`installing Python on ${node}`);
  await changeNode(stack, node, { name, command: ["sh", "-c", 'rm -rf "$0" && install -d "$0/lists"', folder] });
  const system = await attemptOnNode(stack, node, ["cat", SYSTEM_AUTHORITIES]);
  await write("authorities.pem", `${system.stdout}\n${apt.authority}`);
  await write("apt.conf", apt.configuration);
  await write("sources/debian.list", debian?.line ?? "");
  const sources = debian ? [] : HOST_SOURCES;
  const key = ["-oAPT::Sandbox::User=root", "download-file", `${url}/${debian?.key}`, `${folder}/debian.asc`];
  const hasKey = !debian || (await withApt("/usr/lib/apt/apt-helper", ...key));
  // One of the host's own sources may be dead, and matter to nobody.
  const hasLists = hasKey && ((await withApt("apt-get", ...sources, "update", "--error-on=any")) || !debian);
  if (hasLists && (await withApt("apt-get", ...sources, "--yes", "install", ...DEBIAN_PACKAGES.first))) return;
  const origin = proxy ? `${url} through the proxy ${proxy}` : url;
  throw new NestorError(withRemedy(`${node}: Cannot get Python from ${origin}: ${complaints.join("\n")}`));
}

/** A node that does not answer is left to those that read it next. */
export async function ensureFirstPackages(work: Work, nodes: readonly string[]): Promise<void> {
  const { stack } = work;
  const { apt } = await packageSourcesOf(stack, await settingsOf(stack));
  const ensure = async (node: string): Promise<void> => {
    const { exitCode } = await attemptOnNode(stack, node, [
      "test",
      "-x",
      "/usr/bin/python3",
      "-a",
      "-s",
      SYSTEM_AUTHORITIES,
    ]);
    if (exitCode !== 0) await install(work, node, apt);
  };
  await allFinished(nodes.map((node) => ensure(node).catch(unlessUnreachable)));
}
