import { randomBytes } from "node:crypto";
import { objectsIn } from "../../adapters/supply/addons/manifests";
import { opened, sealed } from "../../adapters/system/sealed-text";

const withSpec = (spec: string) => objectsIn(`{apiVersion: v1, kind: A, metadata: {name: a}, spec: ${spec}}`, "a.yaml");

test("what Kubernetes reads as text stays text", async () => {
  const [{ spec }] = await withSpec("{path: ., type: e2, rev: 1e3456, at: 12:30, mode: 0644}");
  expect(spec).toEqual({ path: ".", type: "e2", rev: "1e3456", at: "12:30", mode: 0o644 });
});

test("a number that would be rounded, and an empty item, are refused", async () => {
  await expect(withSpec("{id: 9007199254740993}")).rejects.toThrow("a.yaml: id of a is too large a number");
  await expect(objectsIn("{kind: List, items: [null]}", "a.yaml")).rejects.toThrow("its object 1 lacks apiVersion");
});

test("a kept render opens with its key alone", () => {
  const key = randomBytes(32);
  const text = sealed("password", key);
  expect([opened(text, key), opened(text, randomBytes(32)), opened("", key)]).toEqual([
    "password",
    undefined,
    undefined,
  ]);
});
