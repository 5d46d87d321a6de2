import { X509Certificate } from "node:crypto";
import { diskQuestion, type AuditedHost, type AuditFacts } from "../../../model/verdicts/audit/host-facts";
import { FULL } from "../../../model/verdicts/audit/host-limits";
import type { LiveVolume } from "../../../model/phase/live-objects";
import type { Verdict } from "../../../model/phase/checks";
import { messageOf } from "../../../model/common/errors";
import { skip } from "../../../model/verdicts/health/live";
import type { TopologyNode } from "../../../model/topology/types";
import { factsReader } from "../../ansible/node-state";
import type { Observer } from "../checks/observer";
import { requireRecord } from "../../stack/identity-record";
import { describeFailure, lastLines } from "../../system/process";

type Certificate = { readonly pem?: string; readonly base64?: string };
type Printed = Omit<AuditFacts, "certificates"> & { readonly certificates: Record<string, Certificate> };
type Classifier = (host: AuditedHost) => Verdict[] | Promise<Verdict[]>;

function expiryOf({ pem, base64 = "" }: Certificate): number | null {
  try {
    return Date.parse(new X509Certificate(pem ?? Buffer.from(base64, "base64")).validTo);
  } catch {
    return null;
  }
}

async function claimsOf(observer: Observer, { filesystems = [] }: Printed): Promise<AuditedHost["claims"]> {
  if (!filesystems.some(({ volume, bytes, inodes }) => volume && Math.max(bytes, inodes) >= FULL.soon)) return {};
  const listing = observer.cluster().then((client) => client.list<LiveVolume>("persistentvolume"));
  const volumes = await observer.inTime(listing).catch(() => []);
  return Object.fromEntries(
    volumes.map(({ metadata, spec: { claimRef } }) => [
      metadata.name,
      claimRef && `${claimRef.namespace}/${claimRef.name}`,
    ]),
  );
}

async function auditHost(observer: Observer, node: TopologyNode, classify: Classifier): Promise<Verdict[]> {
  const { topology, name } = observer.stack;
  const { command, input } = factsReader(diskQuestion(topology, node));
  const outcome = await observer.inTime(observer.onNode(node.name, command, { sudo: true, input }));
  if (outcome.exitCode !== 0) {
    const cause = lastLines(describeFailure(outcome), 1);
    const remedy = `run \`nestor doctor -s ${name}\`: a node needs python3, and sudo with no password`;
    return [{ id: `host/${node.name}`, ...skip(`it answers, but can't be read: ${cause}. Remedy: ${remedy}.`) }];
  }
  const printed = JSON.parse(outcome.stdout) as Printed;
  const expiries = Object.entries(printed.certificates).map(([file, text]) => [file, expiryOf(text)] as const);
  const { hosts } = requireRecord(observer.stack);
  const peers = topology.nodes.flatMap((other) => (other === node ? [] : (hosts[other.name]?.address ?? [])));
  const facts = { ...printed, certificates: Object.fromEntries(expiries) };
  return classify({ topology, node, facts, peers, claims: await claimsOf(observer, printed), now: Date.now() });
}

/** Reads all hosts at once, with one SSH command each. A host that can't be read gets a single `skip`. */
export async function auditHosts(observer: Observer, classify: Classifier): Promise<Verdict[]> {
  const audits = observer.stack.topology.nodes.map((node) =>
    auditHost(observer, node, classify).catch((error) => [{ id: `host/${node.name}`, ...skip(messageOf(error)) }]),
  );
  return (await Promise.all(audits)).flat();
}
