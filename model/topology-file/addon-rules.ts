import { suggest } from "../common/suggestion";
import { phaseNames } from "../phase/registry";
import { inNeedsOrder } from "../topology/addons";
import { LAYER_NAMES, phaseRow } from "../topology/graph";
import type { Topology } from "../topology/types";
import { spelledOut } from "./addon-keys";
import type { Problem } from "./problem";
import type { TopologyFile } from "./schema";

const CHART_INPUTS = ["values", "values_files", "secret_files"] as const;

function* wholeAddons({ addons = [] }: TopologyFile): Iterable<Problem> {
  for (const [index, addon] of addons.entries()) {
    const { name, manifests = [], uis = [] } = addon;
    const chart = addon.chart && spelledOut(addon.chart);
    const at = (...keys: (string | number)[]): Problem["path"] => ["addons", index, ...keys];
    if (!name) yield { path: at("name"), message: "the add-on has no name. Give it one." };
    else if ([...phaseNames(), ...LAYER_NAMES].includes(name))
      yield { path: at("name"), message: `${name} is already a phase or an alias. Try my-${name}.` };
    else if (addons.findIndex((other) => other.name === name) < index)
      yield { path: at("name"), message: `${name} is a duplicate. Rename one.` };
    if (!chart && manifests.length === 0)
      yield { path: at(), message: "it has nothing to mount. Add a chart or manifests." };
    const remote = [chart?.repository, chart?.name, chart?.version].filter(Boolean).length;
    const [user, password] = [chart?.username, chart?.password_file];
    if (chart?.path ? (user ?? password ?? chart.ca_file) : !user !== !password) {
      const message = chart?.path
        ? "only a repository takes a login or a CA. Take them out."
        : "a login needs both username and password_file.";
      yield { path: at("chart"), message };
    }
    if (/^[a-z]+:\/\//.test(chart?.path ?? "")) {
      const message =
        "write oci://HOST/PATH/NAME:VERSION, with one exact version, or its repository, name and version.";
      yield { path: at("chart"), message };
    } else if (chart && remote !== (chart.path ? 0 : 3))
      yield { path: at("chart"), message: "write either its path, or its repository, name and version." };
    if (chart?.repository?.startsWith("oci:") && /[A-Z]/.test(new URL(chart.repository).pathname + (chart.name ?? "")))
      yield { path: at("chart"), message: "an OCI registry takes no capitals in a name. Write it in lower case." };
    for (const key of CHART_INPUTS.filter((one) => addon[one] && !chart))
      yield { path: at(key), message: "only a chart takes values. Add one, or take these out.", given: [at("chart")] };
    for (const [place, { service }] of uis.entries()) {
      const path = at("uis", place, "service");
      if (!service) yield { path, message: "the interface has no Service. Name it." };
      else if (uis.findIndex((other) => other.service === service) < place)
        yield { path, message: `${service} is a duplicate. List each Service once.` };
    }
  }
}

function* metNeeds(
  file: TopologyFile,
  { addons, storage, hardening, retiredPhases = [] }: Topology,
): Iterable<Problem> {
  const layers = [...LAYER_NAMES, "bootstrap", ...(hardening.enabled ? ["hardening"] : [])];
  const known = [...layers, ...retiredPhases, ...addons.map(({ name }) => name)];
  const ordered = inNeedsOrder(addons).map(({ name }) => name);
  const entries = [...(file.addons ?? []).entries()].filter(([, { name = "" }]) => !retiredPhases.includes(name));
  for (const [index, { name = "", needs = [] }] of entries) {
    const path = ["addons", index, "needs"];
    for (const need of needs) {
      const only = phaseRow(need)?.backend ?? storage.backend;
      if (!known.includes(need))
        yield { path, message: `there is no layer or add-on ${need}. ${suggest(need, known)}` };
      if (only === storage.backend) continue;
      yield {
        path,
        message: `${need} needs storage.backend: ${only}. Change it, or need store.`,
        given: [["storage"]],
      };
    }
    if (!ordered.includes(name))
      yield { path, message: `${name} waits for add-ons that need each other. Drop one need.` };
  }
}

export const addonRules = [wholeAddons, metNeeds];
