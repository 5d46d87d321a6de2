import { storedForm } from "../../model/common/stored-form";

test("zero values that the API drops go, and those that mean something stay", () => {
  const meaningful = { replicas: 0, automountServiceAccountToken: false, podSelector: {}, data: { value: "" } };
  const dropped = { hostNetwork: false, tolerations: [], nodeSelector: {}, affinity: null };
  expect(storedForm({ spec: { ...meaningful, ...dropped, env: [{ name: "A", value: "" }] } })).toEqual({
    spec: { ...meaningful, env: [{ name: "A" }] },
  });
});
