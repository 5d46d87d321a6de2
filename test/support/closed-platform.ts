// The prod stack that slow/closed-platform mounts on one server, and what its mirror must hold.
import type { Stack } from "../../adapters/stack";
import { gather } from "../../adapters/upstream/mirror/fill";
import { needsOf } from "./rebuilt-site";
import { LAYERS, WITHOUT } from "./running-platform";

const SMALL = ["postgres", "dagster", "mlflow", "gitea", "registry", "prometheus"];

export const CLOSED_PLATFORM = {
  layers: LAYERS,
  without: WITHOUT,
  backups: "none",
  // By default, the check of Dagster's egress dials the internet.
  network: { cni: "bridge", egress_probe: "none" },
  // Prod's requests do not fit two cores.
  sizes: Object.fromEntries(SMALL.map((service) => [service, { cpu: "20m" }])),
};

/** `cache` is from `platformCache`, since Dagster's chart names images too, and may be a stand-in. */
export async function piecesFor(stack: Stack, cache: string) {
  const real = process.env.XDG_CACHE_HOME;
  process.env.XDG_CACHE_HOME = cache;
  const needs = await needsOf(stack).finally(() => {
    if (real === undefined) delete process.env.XDG_CACHE_HOME;
    else process.env.XDG_CACHE_HOME = real;
  });
  return (await gather(needs, { progress: console.error })).pieces;
}
