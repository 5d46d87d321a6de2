import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { NestorError, Unreachable } from "../../model/common/errors";
import { markerOf } from "../../model/hosts/identity";
import { renderInventory } from "../../model/hosts/inventory";
import { shellCommand } from "../../model/common/shell";
import { withRemedy } from "../../model/cluster/package-sources/remedies";
import { kubectlEnvironment } from "../kube/credentials";
import { readIfPresent } from "../system/files";
import { readRecord } from "../stack/identity-record";
import { attempt, describeFailure, type Outcome, type RunOptions } from "../system/process";
import { packageRoot, toolPath } from "../system/project";
import { operatorName } from "../hosts/change";
import { sshTarget } from "../hosts/ssh";
import type { Stack } from "../stack";
import { packageSourcesOf } from "./package-sources";
import { serializeVariables, settingsOf } from "./variables";
import { withWorkspace } from "./workspace";

/** What the nestor_report callback writes at the end of a run. */
export interface PlayReport {
  readonly limited: boolean;
  readonly emptyPlays: readonly string[];
  readonly failures: readonly { readonly host: string; readonly task: string; readonly message: string }[];
  /** For each host that ran something, how many tasks changed it. */
  readonly changes: Readonly<Record<string, number>>;
  /** By host, what the plays gave to `set_stats`. */
  readonly stats: Readonly<Record<string, Readonly<Record<string, unknown>>>>;
}

/** Ansible exits 0 when it finds nothing to work on. Under a limit, a play may be left out on purpose. */
export function missedHosts(report: PlayReport, expected: readonly string[] = []): string | undefined {
  const [emptyPlay] = report.emptyPlays;
  const idle = Object.keys(report.changes).length === 0;
  if (emptyPlay !== undefined && (idle || !report.limited)) return `the play "${emptyPlay}" matched no host`;
  const missed = expected.filter((host) => !Object.hasOwn(report.changes, host));
  return missed.length > 0 ? `no play ran on ${missed.join(", ")}` : undefined;
}

export function describeFailures({ failures }: PlayReport): string {
  return failures.map(({ host, task, message }) => `${host}: ${task}: ${message.trim()}`).join("\n");
}

export const ANSIBLE_FOLDER: string = path.join(packageRoot, "artifacts", "ansible");
export const PLAYBOOK_FOLDER: string = path.join(ANSIBLE_FOLDER, "playbooks");

export interface PlaybookOptions {
  /** Passed in a private file, so they may hold secrets. Strings are never read as templates. */
  readonly vars?: Readonly<Record<string, unknown>>;
  /** The nodes to run on. Each must be reached by a play. */
  readonly limit?: readonly string[];
  /** Further arguments of ansible-playbook, such as `--tags`. */
  readonly args?: readonly string[];
  readonly log: (text: string) => void;
}

async function connectionOf(stack: Stack, node: string): Promise<Record<string, unknown>> {
  try {
    const { host, options } = await sshTarget(stack, node);
    return { ansible_host: host, ansible_ssh_common_args: shellCommand(options) };
  } catch (error) {
    if (!(error instanceof Unreachable)) throw error;
    // The node stays in its groups, and its name is never resolved to some other machine.
    return { ansible_ssh_common_args: "-F /dev/null -o ProxyCommand=false" };
  }
}

async function inventoryOf(stack: Stack): Promise<string> {
  const { topology } = stack;
  const bound = readRecord(stack)?.hosts ?? {};
  const nodes = [...topology.nodes, ...topology.retiredNodes.filter(({ name }) => bound[name])];
  const hosts = await Promise.all(nodes.map(async ({ name }) => [name, await connectionOf(stack, name)]));
  return renderInventory(topology, Object.fromEntries(hosts));
}

/** A play on localhost gets this stack's cluster or none, never the current context. */
function clusterAccessOf(stack: Stack): Promise<NodeJS.ProcessEnv> {
  return kubectlEnvironment(stack).catch(() => ({ KUBECONFIG: os.devNull }));
}

async function environmentOf(stack: Stack, playbook: string, workspace: string): Promise<NodeJS.ProcessEnv> {
  const inherited = Object.keys(process.env).filter((name) => /^_?ANSIBLE_/.test(name));
  const record = readRecord(stack);
  return {
    ...Object.fromEntries(inherited.map((name) => [name, undefined])),
    ANSIBLE_CONFIG: path.join(ANSIBLE_FOLDER, "ansible.cfg"),
    ANSIBLE_SSH_EXECUTABLE: "ssh",
    ANSIBLE_LOCAL_TEMP: path.join(workspace, "tmp"),
    // Ansible refuses to start in any other encoding.
    LC_ALL: process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8",
    ...(await clusterAccessOf(stack)),
    EXPECTED_TARGET_KIND: stack.topology.kind,
    EXPECTED_STACK_ID: stack.name,
    NESTOR_MARKER: record ? markerOf(record) : stack.name,
    NESTOR_PLAYBOOK: path.basename(playbook),
    NESTOR_OPERATOR: operatorName(),
    NESTOR_KUBECTL: toolPath("kubectl", stack.root),
    NESTOR_REPORT: path.join(workspace, "report.json"),
  };
}

/** The others, a restore among them, must not depend on the files that `site` names. */
export const INSTALLING =
  /^(init|prepare|join|supply|time|upgrade|upgrade-prepare|etcd-snapshots|backup-schedule|watch|hardening|os-upgrade(-node)?)\.yaml$/;

/** Runs ansible-playbook on an inventory that exists for this run alone. There is no report if no play started. */
export function attemptPlaybook(
  stack: Stack,
  file: string,
  { vars, args = [], ...options }: Pick<PlaybookOptions, "vars" | "args"> & RunOptions,
): Promise<Outcome & { readonly report?: PlayReport }> {
  return withWorkspace(async (workspace) => {
    const inventory = path.join(workspace, "inventory.yaml");
    const variables = path.join(workspace, "variables.json");
    fs.writeFileSync(inventory, await inventoryOf(stack), { mode: 0o600 });
    const nestor = await settingsOf(stack);
    const supply = INSTALLING.test(path.relative(PLAYBOOK_FOLDER, file))
      ? await packageSourcesOf(stack, nestor)
      : undefined;
    const all = { nestor, supply, ...vars };
    fs.writeFileSync(variables, serializeVariables(all), { mode: 0o600 });
    const outcome = await attempt(
      toolPath("ansible-playbook", stack.root),
      ["--inventory", inventory, "--extra-vars", `@${variables}`, file, ...args],
      { ...options, env: { ...(await environmentOf(stack, file, workspace)), ...options.env } },
    );
    const report = readIfPresent(path.join(workspace, "report.json"));
    return { ...outcome, report: report ? (JSON.parse(report) as PlayReport) : undefined };
  });
}

/** Runs one of our playbooks, named with or without `.yaml`, or any by its absolute path. It must succeed. */
export async function runPlaybook(stack: Stack, playbook: string, options: PlaybookOptions): Promise<PlayReport> {
  const { vars, limit, log } = options;
  const file = path.resolve(PLAYBOOK_FOLDER, path.extname(playbook) ? playbook : `${playbook}.yaml`);
  const failure = (cause: string): NestorError =>
    new NestorError(`${path.basename(file)} failed: ${withRemedy(cause)}`);
  // To Ansible, an empty limit means every host.
  if (limit?.length === 0) throw failure("it was given no node to run on");
  const args = [...(limit ? ["--limit", limit.join(",")] : []), ...(options.args ?? [])];
  const { report, ...outcome } = await attemptPlaybook(stack, file, { vars, args, onOutput: (text) => log(text) });
  if (outcome.exitCode !== 0 || !report) {
    throw failure((report && describeFailures(report)) || describeFailure(outcome));
  }
  const missed = missedHosts(report, limit);
  if (missed) throw failure(missed);
  return report;
}
