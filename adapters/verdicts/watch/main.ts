// What a control node's timer runs, as an account of its own.
//   --now    tells at once what it would otherwise see last for three minutes first
//   --test   sends each receiver a test message
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { backupsIn, type Snapshot } from "../../../model/backup/catalogue";
import { messageOf, NestorError, UsageError } from "../../../model/common/errors";
import { parsedAs } from "../../../model/common/json";
import { FINDINGS, type PublishedFindings } from "../../../model/contract/findings";
import type { Verdict } from "../../../model/phase/checks";
import { PHASE_LABEL } from "../../../model/phase/kube-object";
import { WATCH_PHASE } from "../../../model/topology/alerts";
import { BRIEF, HOME, OF_CONTROL_NODES, PAUSE_MS, pauseFile, SETTINGS } from "../../../model/verdicts/watch/layout";
import { TURN, WATCH, type Brief, type WatchSettings } from "../../../model/verdicts/watch/layout";
import { advance, isSettling, isWatching, newestLedger, SETTLE_MS } from "../../../model/verdicts/watch/ledger";
import { turnSchema, type Ledger, type Look, type Turn } from "../../../model/verdicts/watch/ledger";
import { newsIn } from "../../../model/verdicts/watch/news";
import type { Stack } from "../../stack";
import { recordPath } from "../../stack/identity-record";
import { readIfPresent, withFileLock, writeAtomically } from "../../system/files";
import { auditBackups } from "../audit/backups";
import { findProblems } from "../audit/findings";
import { beat, deliver } from "./delivery";
import { NodeObserver } from "./observer";

const SECONDS = { forPeers: 12, forLook: 45, forPortal: 10 };
const BLIND: Look = { problems: [], isHidden: () => true };

const settings = JSON.parse(fs.readFileSync(SETTINGS, "utf8")) as WatchSettings;
const { stack: name, self, controls, receivers } = settings;

/** The checks take a stack, and read its record from its folder. */
function stackOf({ topology, record }: Brief): Stack {
  const stack = { name, root: HOME, folder: HOME, file: `topologies/${name}.yaml`, topology, warnings: [] };
  writeAtomically(recordPath(stack), JSON.stringify(record));
  return stack;
}

function isPaused({ record }: Brief): boolean {
  return Date.now() - (fs.statSync(pauseFile(record), { throwIfNoEntry: false })?.mtimeMs ?? 0) < PAUSE_MS;
}

/** In the order of `controls`. */
function lastTurns(stack: Stack): Promise<(Turn | undefined)[]> {
  const observer = new NodeObserver(stack, SECONDS.forPeers, settings);
  const read = async (node: string): Promise<string | undefined> =>
    node === self ? readIfPresent(TURN) : (await observer.onNode(node, OF_CONTROL_NODES.turn, { sudo: true })).stdout;
  return Promise.all(controls.map(async (node) => parsedAs(turnSchema, (await read(node).catch(() => "")) ?? "")));
}

/** Only scheduled backups are where a node can read them. The first is not late until it has had its time. */
async function judgeBackups(observer: NodeObserver, { since }: Ledger): Promise<Verdict[]> {
  const { backups } = observer.stack.topology;
  if (!backups?.schedule) return [];
  const listing = observer
    .fromControlNode(OF_CONTROL_NODES.backups)
    .then((printed) => backupsIn(JSON.parse(printed) as Snapshot[]))
    .catch((error: unknown) => Promise.reject(new NestorError(`the backups can't be listed: ${messageOf(error)}`)));
  const isNew = Date.now() - since < backups.maxAgeHours * 3_600_000;
  if (isNew && (await listing.catch(() => undefined))?.length === 0) return [];
  return auditBackups(observer.stack, () => listing);
}

async function publish(observer: NodeObserver, findings: PublishedFindings): Promise<void> {
  const { key, ...place } = FINDINGS;
  const metadata = { ...place, labels: { [PHASE_LABEL]: WATCH_PHASE } };
  const object = { apiVersion: "v1", kind: "ConfigMap", metadata, data: { [key]: JSON.stringify(findings) } };
  await (await observer.cluster()).within(() => SECONDS.forPortal).apply(object, { fieldManager: place.name });
}

async function look(stack: Stack, brief: Brief, ledger: Ledger): Promise<Look> {
  const observer = new NodeObserver(stack, SECONDS.forLook, settings);
  const gates = new Map(Object.entries(brief.gates));
  // From a control node, an API that can't be read is down.
  const findings = await findProblems(observer, gates, { others: judgeBackups(observer, ledger), isDown: () => true });
  const { problems, readings } = findings;
  for (const { status, detail } of problems) console.log(`${status}: ${detail}`);
  if (!readings.api) {
    await publish(observer, { at: new Date().toISOString(), by: self, problems }).catch((error: unknown) =>
      console.error(`The portal was not told: ${messageOf(error)}`),
    );
  }
  // Its own unit is always running when it looks.
  const undecided = findings.undecided.filter((id) => id !== `host/${self}/job/${WATCH}`);
  return newsIn({ ...findings, undecided }, gates);
}

/** Returns whether something has changed too recently to be told. */
async function takeTurn(settleMs: number): Promise<boolean> {
  const text = readIfPresent(BRIEF);
  if (!text) {
    console.log("The first mount has not ended, so there are no gates to check yet.");
    return false;
  }
  const brief = JSON.parse(text) as Brief;
  const stack = stackOf(brief);
  const turns = await lastTurns(stack);
  let ledger = newestLedger(turns, Date.now());
  const keep = (faults: string[] = []): void =>
    writeAtomically(TURN, JSON.stringify({ format: 1, at: Date.now(), faults, ledger } satisfies Turn));

  const speaker = controls.slice(0, controls.indexOf(self)).find((_, at) => isWatching(turns[at], Date.now()));
  if (speaker) {
    console.log(`${speaker} is watching.`);
    keep();
    return false;
  }
  const seen = isPaused(brief) ? BLIND : await look(stack, brief, ledger);
  // A run may have begun during the look.
  const isBlind = seen === BLIND || isPaused(brief);
  if (isBlind) console.log("A run of nestor is changing the stack.");
  // Nodes that all fail to deliver all look, and another may have spoken meanwhile.
  ledger = advance(newestLedger(await lastTurns(stack), Date.now()), isBlind ? BLIND : seen, Date.now(), settleMs);
  keep();
  const { waiting, faults } = await deliver(name, receivers, ledger.outbox, keep);
  // A watch that can't speak must not pass for one that has nothing to say.
  const missed = faults.length === 0 && receivers.heartbeat && (await beat(receivers.heartbeat));
  ledger = { ...ledger, at: Date.now(), outbox: waiting };
  keep(missed ? [missed] : faults);
  for (const fault of missed ? [missed] : faults) console.error(`Not delivered: ${fault}`);
  return isSettling(ledger);
}

async function sendTest(): Promise<void> {
  const { faults } = await deliver(name, receivers, [
    { status: "test", at: Date.now(), problems: [], deliveredTo: [] },
  ]);
  if (faults.length > 0)
    throw new NestorError(`Not delivered: ${faults.join("; ")}. Check \`alerts\` in the topology.`);
  console.log("Each receiver took a test message.");
}

async function main(flag: string | undefined): Promise<void> {
  const turn = (settleMs: number): Promise<boolean> => withFileLock(TURN, () => takeTurn(settleMs));
  if (flag === "--test") return sendTest();
  if (flag === "--now") return void (await turn(0));
  if (flag)
    throw new UsageError("nestor-watch checks the stack now, and tells what has changed. --test sends a test message.");
  if (await turn(SETTLE_MS)) await sleep(SETTLE_MS).then(() => turn(SETTLE_MS));
}

main(process.argv[2]).then(
  () => process.exit(0),
  (error: unknown) => {
    console.error(error instanceof NestorError ? error.message : error);
    process.exit(error instanceof NestorError ? error.exitCode : 1);
  },
);
