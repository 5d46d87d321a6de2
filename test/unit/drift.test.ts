import { mayHaveDrifted } from "../../model/engine/drift";

const inputs = {
  apiVersion: "apps/v1",
  kind: "Deployment",
  metadata: { namespace: "a", name: "web", labels: { app: "web" } },
  spec: { replicas: 2, ports: [{ port: 80 }] },
};
const stored = { ...inputs, metadata: { ...inputs.metadata, uid: "u", resourceVersion: "1" } };
const live = (metadata: object, spec: object = {}) => ({
  ...stored,
  metadata: { ...stored.metadata, resourceVersion: "2", ...metadata },
  spec: { ...stored.spec, ...spec },
  status: {},
});

test.each([
  [
    "a status and defaults",
    [live({ labels: { app: "web", theirs: "x" } }, { ports: [{ port: 80, protocol: "TCP" }] })],
    false,
  ],
  ["a changed value", [live({}, { replicas: 0 })], true],
  ["a removed label", [live({ labels: {} })], true],
  ["an added item", [live({}, { ports: [{ port: 80 }, { port: 81 }] })], true],
  ["another object of that name", [live({ uid: "v" })], true],
  ["a deletion under way", [live({ deletionTimestamp: "now" })], true],
  ["no object", [], true],
])("with %s", (_, objects, drifted) => expect(mayHaveDrifted([{ inputs, outputs: stored }], objects)).toBe(drifted));

test("an encrypted value counts as changed once its object has been written", () => {
  const recorded = [{ inputs: { ...inputs, data: { ciphertext: "x" } }, outputs: stored }];
  expect([stored, live({})].map((object) => mayHaveDrifted(recorded, [object]))).toEqual([false, true]);
});
