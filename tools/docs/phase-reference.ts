import { NestorError } from "../../model/common/errors";
import { directNeeds, PHASES, type PhaseRow } from "../../model/topology/graph";
import { phaseNamed } from "../../model/phase/registry";
import { allParts } from "../../model/phase/parts";
import { allSizings } from "../../model/phase/sizes";
import { allSources } from "../../model/upstream/sources";
import { code, table } from "./markdown";

function levelOf(name: string): string {
  const level = phaseNamed(name)?.level;
  if (!level) throw new NestorError(`The phase ${name} has no level. Give it one in its folder.`);
  return level;
}

function needsOf({ name, backend }: PhaseRow): string {
  const [local, ceph] = [directNeeds(name, backend ?? "local-path"), directNeeds(name, backend ?? "ceph")];
  const onBoth = local.filter((need) => ceph.includes(need));
  const [localOnly = "", cephOnly = ""] = [local, ceph].map((needs) =>
    code(needs.filter((need) => !onBoth.includes(need))),
  );
  return [code(onBoth), localOnly && `on local-path ${localOnly}; on Ceph ${cephOnly}`].filter(Boolean).join("; ");
}

export function phaseBlocks(): Record<string, string> {
  const rows = PHASES.map((row) => [code([row.name]), row.summary, needsOf(row), levelOf(row.name)]);
  const parts = [...allParts()].map(([name, { phase, summary, needs = [], level }]) => {
    return [code([name]), code([phase]), summary, code(needs), level ?? levelOf(phase)];
  });
  return {
    phases: table(["Phase", "Mounts", "Needs", "Level"], rows),
    parts: table(["Part", "Of", "Holds", "Needs", "Level"], parts),
  };
}

export function sizeBlocks(): Record<string, string> {
  const rows = [...allSizings().values()].map(({ service, defaults, prod = {} }) => [
    code([service]),
    ...(["storage", "cpu", "memory", "memoryLimit"] as const).map((amount) =>
      [defaults[amount], prod[amount] && `prod: ${prod[amount]}`].filter(Boolean).join("; "),
    ),
  ]);
  return { sizes: table(["Service", "`storage`", "`cpu`", "Memory request", "`memory`"], rows) };
}

export function sourceBlocks(): Record<string, string> {
  const rows = allSources().map(({ id, version, kind }) => [
    code([id]),
    version,
    kind === "manifest" ? "manifests" : "chart",
  ]);
  return { sources: table(["Source", "Version", "Kind"], rows) };
}
