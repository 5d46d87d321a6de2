import { NestorError } from "../common/errors";
import type { Topology } from "../topology/types";
import type { LiveClaim } from "./live-objects";
import type { Amounts, Sizing } from "./options";
import { has } from "./parts";
import { gathered } from "./registry";

export type { Amounts, Sizing };

const QUANTITY = /^([\d.]+)(?:([kKMGTP])(i?))?$/;

export function bytesIn(quantity: string): number {
  const [, amount, unit = "", binary] = QUANTITY.exec(quantity) ?? [];
  return Number(amount) * (binary ? 1024 : 1000) ** (unit ? "KMGTP".indexOf(unit.toUpperCase()) + 1 : 0);
}

/** The API server keeps a quantity in its shortest spelling, and any other would show as drift. */
function quantityOf(bytes: number): string {
  const mebibytes = Math.ceil(bytes / 2 ** 20);
  const power = [2, 1, 0].find((each) => mebibytes % 1024 ** each === 0) ?? 0;
  return `${mebibytes / 1024 ** power}${"MGT"[power]}i`;
}

function coresOf(cpu: string): string {
  const millicores = Math.round(parseFloat(cpu) * (cpu.endsWith("m") ? 1 : 1000));
  return millicores % 1000 === 0 ? String(millicores / 1000) : `${millicores}m`;
}

export function sizeOf({ kind, sizes }: Topology, { service, defaults, prod }: Sizing): Required<Amounts> {
  const usual = { storage: "", ...defaults, ...(kind === "prod" && prod) };
  const { storageBytes, memoryBytes, cpu } = sizes[service] ?? {};
  const memoryLimit = memoryBytes ? quantityOf(memoryBytes) : usual.memoryLimit;
  return {
    storage: storageBytes ? quantityOf(storageBytes) : usual.storage,
    cpu: cpu ? coresOf(cpu) : usual.cpu,
    memory: bytesIn(usual.memory) < bytesIn(memoryLimit) ? usual.memory : memoryLimit,
    memoryLimit,
  };
}

export function allSizings(): Map<string, Sizing & { readonly phase: string }> {
  return gathered("service", ({ name: phase, sizes = [] }) => sizes.map((one) => [one.service, { ...one, phase }]));
}

export function claimsMatching(pattern: string, claims: readonly LiveClaim[]): LiveClaim[] {
  return claims.filter(({ metadata }) => new RegExp(`^(${pattern})$`).test(`${metadata.namespace}/${metadata.name}`));
}

export function requestOf({ spec }: LiveClaim): string {
  return spec?.resources?.requests?.storage ?? "0";
}

/** The services of these phases whose volumes the topology has a say on. */
export function sizedVolumes(topology: Topology, phases: readonly string[]): Sizing[] {
  return [...allSizings().values()].filter(
    ({ service, phase, part, claims, templated }) =>
      claims && phases.includes(phase) && has(topology, part) && (!templated || topology.sizes[service]?.storageBytes),
  );
}

export function refuseShrinking(topology: Topology, volumes: readonly Sizing[], claims: readonly LiveClaim[]): void {
  const lines = volumes.flatMap((sizing) => {
    const { storage } = sizeOf(topology, sizing);
    const [largest] = claimsMatching(sizing.claims?.(topology) ?? "", claims).sort(
      (one, other) => bytesIn(requestOf(other)) - bytesIn(requestOf(one)),
    );
    if (!largest || bytesIn(requestOf(largest)) <= bytesIn(storage)) return [];
    const { namespace, name } = largest.metadata;
    const live = quantityOf(bytesIn(requestOf(largest)));
    return `${namespace}/${name} has ${live}, and would get ${storage}. Set sizes.${sizing.service}.storage to ${live} or more.`;
  });
  if (lines.length > 0) throw new NestorError(`A volume can't shrink:\n  ${lines.join("\n  ")}`);
}
