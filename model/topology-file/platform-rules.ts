import { suggest } from "../common/suggestion";
import { allParts, has } from "../phase/parts";
import { phaseNamed } from "../phase/registry";
import { sequenceOf } from "../phase/sequence";
import { allSizings, bytesIn } from "../phase/sizes";
import type { Topology } from "../topology/types";
import { bytesOf } from "./fields";
import type { Problem } from "./problem";
import type { TopologyFile } from "./schema";

function* knownParts({ without = [] }: TopologyFile, topology: Topology): Iterable<Problem> {
  if (without.length === 0) return;
  const [parts, mounted] = [allParts(), sequenceOf(topology)];
  for (const [index, name] of without.entries()) {
    const path = ["without", index];
    const kept = [...parts].filter(([other, { phase }]) => has(topology, other) && mounted.includes(phase));
    const needyParts = kept.flatMap(([other, { needs }]) => (needs?.includes(name) ? other : []));
    const needyPhases = mounted.filter((phase) => phaseNamed(phase)?.needsParts?.includes(name));
    if (!parts.has(name)) {
      const advice = phaseNamed(name) ? "It is a phase: take it out of `layers`." : suggest(name, [...parts.keys()]);
      yield { path, message: `${name} is not a part. ${advice}` };
    }
    for (const other of needyParts) {
      yield { path, message: `${other} needs ${name}. Keep ${name}, or leave ${other} out too.` };
    }
    for (const phase of needyPhases) {
      const message = `the phase ${phase} needs ${name}. Keep ${name}, or take ${phase} out of \`layers\`.`;
      yield { path, message, given: [["layers"]] };
    }
  }
}

function* knownServices({ sizes = {} }: TopologyFile): Iterable<Problem> {
  for (const [service, { storage, memory }] of Object.entries(sizes)) {
    const sizing = allSizings().get(service);
    if (!sizing) {
      const message = `there is no such service. ${suggest(service, [...allSizings().keys()])}`;
      yield { path: ["sizes", service], message };
    } else if (storage && !sizing.claims) {
      yield { path: ["sizes", service, "storage"], message: `${service} has no volume of its own. Remove this key.` };
    } else if (storage && bytesOf(storage) < bytesIn("1Gi")) {
      yield { path: ["sizes", service, "storage"], message: `${service} can't start on that. Give it 1GiB or more.` };
    }
    if (sizing && memory && bytesOf(memory) < bytesIn(sizing.defaults.memory)) {
      const message = `${service} can't start in that. Give it ${sizing.defaults.memory}B or more.`;
      yield { path: ["sizes", service, "memory"], message };
    }
  }
}

function* recentKubernetes({ kubernetes }: TopologyFile, topology: Topology): Iterable<Problem> {
  const minorOf = (version: string): number => Number(version.split(".")[1]);
  // The default suits every phase, and judging it would load them all.
  for (const phase of kubernetes?.version ? sequenceOf(topology) : []) {
    const oldest = phaseNamed(phase)?.oldestKubernetes;
    if (!oldest || minorOf(topology.kubernetesVersion) >= minorOf(oldest)) continue;
    const message = `${phase} needs Kubernetes ${oldest} or later. Raise the version, or take ${phase} out of \`layers\`.`;
    yield { path: ["kubernetes", "version"], message, given: [["layers"]] };
  }
}

function* keptOnProd(_: TopologyFile, { kind, persistence }: Topology): Iterable<Problem> {
  if (kind !== "prod" || persistence !== "ephemeral") return;
  const message = "ephemeral takes no database backup and no snapshot, so it is for benches. Use bounded or full.";
  yield { path: ["persistence", "mode"], message };
}

export const platformRules = [knownParts, knownServices, recentKubernetes, keptOnProd];
