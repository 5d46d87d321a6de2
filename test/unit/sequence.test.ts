import fc from "fast-check";
import fs from "node:fs";
import path from "node:path";
import { readTopologyFile } from "../../adapters/stack/topology-file";
import { allNeeds, dependentsOf, expandLayers, LAYER_NAMES, LAYER_PHASES, phaseRow } from "../../model/topology/graph";
import { asDot, asMermaid, asRails, edgesOf, withoutShortcuts } from "../../model/phase/pictures/text";
import { asSvg } from "../../model/phase/pictures/svg";
import { needsOf, sequenceOf } from "../../model/phase/sequence";
import type { Topology } from "../../model/topology/types";
import { given } from "../support/skip";
import { topologyOf } from "../support/topology";

const CASES = path.join(__dirname, "../../../shared/cases");

const topologies = fc.constantFrom("local-path", "ceph").chain((backend) =>
  fc
    .record({
      target_kind: fc.constantFrom("bench", "prod"),
      hardening: fc.record({ enabled: fc.boolean() }),
      layers: fc.array(
        fc.constantFrom(...LAYER_NAMES.filter((layer) => (phaseRow(layer)?.backend ?? backend) === backend)),
        { maxLength: 6 },
      ),
    })
    .map((file) => topologyOf(JSON.parse(JSON.stringify({ ...file, storage: { backend } })))),
);
const always = (property: (topology: Topology) => void) => () =>
  fc.assert(fc.property(topologies, property), { seed: 27, numRuns: 60 });
const declared = ({ layers, storage }: Topology) => expandLayers(layers, storage.backend);

describe("every sequence", () => {
  test(
    "holds each phase once, after all that it needs",
    always((topology) => {
      const sequence = sequenceOf(topology);
      const graph = allNeeds(topology.storage.backend);
      expect(sequence).toEqual([...new Set(sequence)]);
      expect(sequence[0]).toBe(topology.kind === "bench" ? "machines" : "bootstrap");
      for (const [at, phase] of sequence.entries()) {
        expect(["machines", ...sequence.slice(0, at)]).toEqual(expect.arrayContaining(graph[phase]));
      }
    }),
  );

  test(
    "holds what is declared, and no layer that nothing needs",
    always((topology) => {
      const sequence = sequenceOf(topology);
      const wanted = [...declared(topology), ...(topology.storage.backend === "ceph" ? ["sc"] : [])];
      expect(sequence).toEqual(expect.arrayContaining(wanted));
      for (const phase of sequence.filter((each) => LAYER_PHASES.includes(each))) {
        expect([phase, ...dependentsOf(phase, needsOf(topology))].some((each) => wanted.includes(each))).toBe(true);
      }
    }),
  );

  test(
    "ignores the order and repeats of layers, and is its own closure",
    always((topology) => {
      const sequence = sequenceOf(topology);
      expect(sequenceOf({ ...topology, layers: [...topology.layers.toReversed(), ...topology.layers] })).toEqual(
        sequence,
      );
      expect(sequenceOf({ ...topology, layers: sequence.filter((phase) => LAYER_PHASES.includes(phase)) })).toEqual(
        sequence,
      );
    }),
  );

  test(
    "keeps its order when a layer is added",
    always((topology) => {
      const fewer = sequenceOf({ ...topology, layers: topology.layers.slice(1) });
      expect(sequenceOf(topology).filter((phase) => fewer.includes(phase))).toEqual(fewer);
    }),
  );

  test(
    "is drawn whole: no phase, and no dependence, is lost",
    always((topology) => {
      const needs = needsOf(topology);
      const phases = Object.keys(needs);
      for (const phase of phases)
        expect(dependentsOf(phase, withoutShortcuts(needs))).toEqual(dependentsOf(phase, needs));
      expect(asMermaid(needs).split(" --> ")).toHaveLength(edgesOf(needs).length + 1);
      expect(asDot(needs).split(" -> ")).toHaveLength(edgesOf(needs).length + 1);
      expect(asRails(needs).match(/(?<=● )\S+/g)).toEqual(phases);
      expect(new Set(asSvg(needs).match(/<rect x="\d+" y="\d+"/g)).size).toBe(phases.length);
    }),
  );
});

test("what needs a phase follows the backend", () => {
  expect(dependentsOf("monitoring", allNeeds("local-path"))).toEqual(["dataops", "mlflow"]);
  expect(dependentsOf("monitoring", allNeeds("ceph"))).toEqual([]);
  expect(dependentsOf("datalake", allNeeds("ceph"))).toEqual(["monitoring", "dataops", "mlflow"]);
});

test("the portal needs nothing but a cluster", () => {
  expect(needsOf(topologyOf({ target_kind: "prod", layers: ["portal"] }))).toEqual({
    bootstrap: [],
    portal: ["bootstrap"],
  });
});

test("rails join what is needed, and cross what is not", () => {
  expect(
    asRails({ a: [], b: ["a"], c: ["a"], d: ["a", "b", "c"] })
      .split("\n")
      .map((row) => row.trimEnd()),
  ).toEqual(["● a", "├─● b", "╰─│─● c", "  ╰─┴─● d"]);
});

test.each(["banc", "dirqual", "sandbox", "ha-3cp"])("the example %s loads with no warning", (name) => {
  const { topology, warnings } = readTopologyFile(path.join(__dirname, `../../topologies/${name}.example.yaml`));
  expect([topology.stack, warnings]).toEqual([name, []]);
});

given(
  fs.existsSync(CASES),
  "../shared/cases",
  describe,
)("the original's cases", () => {
  test("their sequences hold, but for cert-manager and the schedule", () => {
    const cases: { topology: object; sequence: string[] }[] = JSON.parse(
      fs.readFileSync(path.join(CASES, "sequences.json"), "utf8"),
    );
    const ours = cases.map(({ topology }) =>
      sequenceOf(topologyOf(topology)).filter((phase) => !["cert-manager", "backup-schedule"].includes(phase)),
    );
    expect(ours).toEqual(cases.map(({ sequence }) => sequence));
  });

  test.each([
    ["banc.yaml", "bench", 1],
    ["ceph.example.yaml", "bench", 3],
    ["dirqual.example.yaml", "prod", 4],
    ["ha-3cp.example.yaml", "bench", 3],
    ["hostport.example.yaml", "prod", 1],
    ["layers.example.yaml", "bench", 1],
    ["local.example.yaml", "bench", 1],
    ["socle.example.yaml", "prod", 4],
  ])("%s loads unchanged", (file, kind, nodes) => {
    const { topology } = readTopologyFile(path.join(CASES, "topologies", file));
    expect([topology.kind, topology.nodes.length]).toEqual([kind, nodes]);
  });
});
