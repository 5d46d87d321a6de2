import { crdManifest, crdNamed, withoutReleasedCrds } from "../../model/engine/crds";

const type = "kubernetes:apiextensions.k8s.io/v1:CustomResourceDefinition";
const urnOf = (type: string, name: string) => `urn:pulumi:lab::nestor::nestor:phase:team$${type}::${name}`;
const stored = (name: string, retainOnDelete?: true) => ({ urn: urnOf(type, name), type, retainOnDelete });

test("only a CRD that is retained, and that the task has applied, leaves state", () => {
  const [released, unmarked, withProvider] = [stored("a", true), stored("b"), stored("c", true)];
  const command = {
    urn: urnOf("command:local:Command", "team/crds"),
    type: "command:local:Command",
    inputs: { environment: { NESTOR_INPUT: JSON.stringify({ a: "1", b: "2" }) } },
    dependencies: [released.urn, unmarked.urn],
  };
  expect(withoutReleasedCrds([released, unmarked, withProvider, command])).toEqual([
    unmarked,
    withProvider,
    { ...command, dependencies: [unmarked.urn] },
  ]);
});

test("a CA bundle that is left for a controller to fill is not applied", () => {
  const spec = (clientConfig: object) => ({ conversion: { webhook: { clientConfig } } });
  const applied = (caBundle: string) => crdManifest({ ...crdNamed("a"), spec: spec({ caBundle }) }, "team").spec;
  expect([applied("Cg=="), applied("Q0E=")]).toEqual([spec({}), spec({ caBundle: "Q0E=" })]);
});
