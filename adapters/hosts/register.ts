import { NestorError, Refusal } from "../../model/common/errors";
import { writeFileCommand } from "../../model/common/shell";
import {
  isOfNamesake,
  MARKER_PATH,
  markerOf,
  recoveryHint,
  type BoundHost,
  type IdentityRecord,
} from "../../model/hosts/identity";
import { registrationObstacle, judgeHosts, type HostFacts, type Survey } from "../../model/hosts/preflight";
import { surveyHosts } from "./survey";
import { updateRecord } from "../stack/identity-record";
import { changeNode } from "./change";
import type { Stack } from "../stack";
import { poll } from "../system/wait";

const BOOT_SECONDS = 60;

function list(lines: readonly string[]): string {
  return lines.map((line) => `\n  ${line}`).join("");
}

/** A bench's machines may have started a moment ago. */
function surveyOnceBooted(stack: Stack): Promise<Survey> {
  const pace = { seconds: stack.topology.kind === "bench" ? BOOT_SECONDS : 0, pauseMs: 500 };
  const allAnswer = ({ unreachable }: Survey): boolean => unreachable.length === 0;
  return poll(pace, () => surveyHosts(stack), allAnswer);
}

export function refuseForeignHosts(stack: Stack, record: IdentityRecord, hosts: readonly HostFacts[]): void {
  const obstacles = hosts.flatMap((host) => registrationObstacle(host, markerOf(record)) ?? []);
  if (obstacles.length === 0) return;
  const remedy = hosts.some(({ marker }) => isOfNamesake(marker, stack.name) && marker !== markerOf(record))
    ? `. ${recoveryHint(stack.name)}`
    : ` or, if this is the cluster that you mean, run \`nestor stack adopt -s ${stack.name}\`.`;
  throw new Refusal(
    `these hosts are not free for the stack ${stack.name}:${list(obstacles)}\nNothing was changed. Check the addresses ` +
      `in ${stack.file}${remedy}`,
  );
}

/** A member that has died must not block the run that replaces it, so only newcomers have to answer. */
function failOnPreflight({ topology }: Stack, record: IdentityRecord, { hosts, unreachable }: Survey): void {
  const isNew = (node: string): boolean => !record.hosts[node]?.marked;
  const problems = [
    ...unreachable.filter(({ node }) => isNew(node)).map(({ reason }) => reason),
    ...judgeHosts(hosts, topology)
      .filter(({ id, status }) => status === "fail" && (!record.adopted || isNew(id.split("/")[0] ?? "")))
      .map(({ id, detail }) => `${id.split("/")[0]}: ${detail}`),
    ...hosts.flatMap(({ node, address, network }) => {
      const before = record.fingerprint && record.hosts[node]?.address;
      if (!before || before === address) return [];
      if (network.addresses.some((own) => own.address === before)) {
        return [
          `${node}: it is in the cluster as ${before}, and can't move to ${address}. Fix its private_address, or replace it.`,
        ];
      }
      return [`${node}: its address changed from ${before} to ${address}. Give it the old one back, or replace it.`];
    }),
  ];
  if (problems.length) throw new NestorError(`The hosts are not ready, and nothing was changed:${list(problems)}`);
}

/** Records the hosts' keys, then marks the hosts. In that order, an interruption leaves nothing to undo. */
export async function bindHosts(stack: Stack, hosts: readonly HostFacts[]): Promise<void> {
  const bind = (marked: boolean): Promise<IdentityRecord> =>
    updateRecord(stack, (record) => {
      const bound = hosts.map(({ node, hostKeys, address }): [string, BoundHost] => [
        node,
        { hostKeys, address, marked },
      ]);
      return { ...record, hosts: { ...record.hosts, ...Object.fromEntries(bound) } };
    });
  const input = `${markerOf(await bind(false))}\n`;
  const write = { name: "write-marker", command: writeFileCommand(MARKER_PATH) };
  await Promise.all(
    hosts.map(({ node, marker }) => changeNode(stack, node, { ...write, formerMarker: marker }, { input })),
  );
  await bind(true);
}

/** What `registerHosts` would refuse. It changes nothing. */
export async function checkHosts(stack: Stack, record: IdentityRecord): Promise<Survey> {
  const survey = await surveyOnceBooted(stack);
  refuseForeignHosts(stack, record, survey.hosts);
  failOnPreflight(stack, record, survey);
  return survey;
}

/** Takes the declared hosts for this stack. It changes none of them unless all are free and fit. */
export async function registerHosts(stack: Stack): Promise<void> {
  const record = await updateRecord(stack);
  const survey = await checkHosts(stack, record);
  const unbound = survey.hosts.filter(({ node, marker, address }) => {
    const bound = record.hosts[node];
    return !marker || !bound?.marked || bound.address !== address;
  });
  if (unbound.length) await bindHosts(stack, unbound);
}
