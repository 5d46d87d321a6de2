import path from "node:path";
import { z } from "zod";
import { NestorError } from "../../../model/common/errors";
import { parsedAs } from "../../../model/common/json";
import { chooseSubnet, isDefaultRoute, lease, overlaps, type Leases } from "../../../model/hosts/sandbox-subnet";
import { entriesOf, readIfPresent, withFileLock, writeAtomically } from "../../system/files";
import { run } from "../../system/process";
import { RUNTIME_ROOT, stateRoot, type Sandbox } from "./places";

export interface Addresses {
  readonly format: 1;
  readonly subnet: string;
  readonly nodes: Leases;
}

const FILE = "addresses.json";
const schema = z.object({ format: z.literal(1), subnet: z.cidrv4(), nodes: z.record(z.string(), z.ipv4()) });

/** Undefined if the file is missing or damaged. */
function addressesIn(folder: string): Addresses | undefined {
  return parsedAs(schema, readIfPresent(path.join(folder, FILE)) ?? "");
}

export function readAddresses({ folder, runtimeFolder }: Sandbox): Addresses | undefined {
  const file = path.join(folder, FILE);
  if (readIfPresent(file) === undefined) return undefined;
  // Until the machine restarts there is a second copy, from which the next mount writes the first again.
  const addresses = addressesIn(folder) ?? addressesIn(runtimeFolder);
  if (addresses) return addresses;
  throw new NestorError(
    `${file} is damaged. It has the addresses of the sandbox's nodes. ` +
      "Restore it, or else `nestor destroy` the bench and mount it again.",
  );
}

export function addressOf(addresses: Addresses | undefined, node: string): string | undefined {
  return addresses && Object.hasOwn(addresses.nodes, node) ? addresses.nodes[node] : undefined;
}

/** This user's sandboxes, running or not, and everybody's that run. */
function sandboxSubnets(): string[] {
  return [stateRoot(), RUNTIME_ROOT]
    .flatMap((root) => entriesOf(root).map((entry) => path.join(root, entry)))
    .flatMap((folder) => (entriesOf(folder).includes(FILE) ? (addressesIn(folder)?.subnet ?? []) : []));
}

/** The ranges that this machine routes somewhere in particular. */
export async function hostRoutes(): Promise<string[]> {
  const routes = JSON.parse((await run("ip", ["-4", "-json", "route", "show", "table", "all"])) || "[]") as {
    dst: string;
  }[];
  return routes.map(({ dst }) => dst).filter((range) => !isDefaultRoute(range));
}

/** Gives the sandbox its subnet, away from the `reserved` ranges, and each node its address. Both then stay. */
export function assignAddresses(
  sandbox: Sandbox,
  nodes: readonly string[],
  reserved: readonly string[],
): Promise<Addresses> {
  return withFileLock(path.join(RUNTIME_ROOT, "addresses"), async () => {
    const known = readAddresses(sandbox);
    const subnet =
      known?.subnet ?? chooseSubnet(sandbox.id, [...reserved, ...sandboxSubnets(), ...(await hostRoutes())]);
    const clash = reserved.find((range) => overlaps(subnet, range));
    if (clash) {
      throw new NestorError(
        `The range ${clash} overlaps the sandbox's nodes, on ${subnet}. Choose another, or destroy the bench first.`,
      );
    }
    const addresses: Addresses = { format: 1, subnet, nodes: lease(subnet, known?.nodes ?? {}, nodes) };
    for (const folder of [sandbox.folder, sandbox.runtimeFolder]) {
      writeAtomically(path.join(folder, FILE), JSON.stringify(addresses));
    }
    return addresses;
  });
}
