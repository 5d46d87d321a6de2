import { suggest } from "../common/suggestion";
import { contractOf } from "../contract";
import { networkOf } from "../topology/addresses";
import type { Topology } from "../topology/types";
import type { Problem } from "./problem";
import type { TopologyFile } from "./schema";

function* soundSources({ exposition }: TopologyFile): Iterable<Problem> {
  const path = ["exposition", "allow_from"];
  if (exposition?.allow_from?.length === 0)
    yield { path, message: "the list is empty. Name who may come, or set exposition.mode to none." };
  for (const [index, range] of (exposition?.allow_from ?? []).entries()) {
    if (!range.includes("/") || networkOf(range) === range) continue;
    const message = `${range} starts midway. Write ${networkOf(range)}, or the address alone.`;
    yield { path: [...path, index], message };
  }
}

function* knownEndpoints(_: TopologyFile, topology: Topology): Iterable<Problem> {
  for (const [index, id] of topology.openEndpoints.entries()) {
    const [path, exposed] = [["exposition", "open", index], contractOf(topology).filter((entry) => entry.exposed)];
    const entry = exposed.find((one) => one.id === id);
    const ids = exposed.map((one) => one.id);
    if (!entry) yield { path, message: `${id} is no endpoint that is exposed. ${suggest(id, ids)}` };
    else if (entry.auth.kind !== "none")
      yield { path, message: `${id} has a login of its own, which stays. Take it out of this list.` };
  }
}

/** The proxy has no certificate, and plain HTTP in the place of HTTPS would bare the page's own passwords. */
function* guardedHttps(_: TopologyFile, { kind, exposition, addons, openEndpoints }: Topology): Iterable<Problem> {
  for (const [at, { name, uis }] of kind === "prod" && exposition !== "none" ? addons.entries() : []) {
    for (const [index, { service, protocol }] of uis.entries()) {
      if (protocol !== "https" || openEndpoints.includes(`${name}.${service}`)) continue;
      const message =
        "nestor can put a password before plain HTTP only. Name an HTTP port or, if this page has a login of its " +
        `own, list ${name}.${service} in exposition.open.`;
      yield { path: ["addons", at, "uis", index, "protocol"], message };
    }
  }
}

export const expositionRules = [soundSources, knownEndpoints, guardedHttps];
