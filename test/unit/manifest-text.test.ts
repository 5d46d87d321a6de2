import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { randomBytes } from "node:crypto";
import { objectsIn } from "../../adapters/upstream/addons/manifests";
import { decrypt, encrypt } from "../../adapters/system/encrypted-text";
import { parseManifests } from "../../adapters/upstream/sources/manifest-text";
import { SIZED } from "../support/addons";

const withSpec = (spec: string) => objectsIn(`{apiVersion: v1, kind: A, metadata: {name: a}, spec: ${spec}}`, "a.yaml");

test("what Kubernetes reads as text stays text", async () => {
  const [{ spec }] = await withSpec("{path: ., type: e2, rev: 1e3456, at: 12:30, mode: 0644}");
  expect(spec).toEqual({ path: ".", type: "e2", rev: "1e3456", at: "12:30", mode: 0o644 });
});

test("a number that would be rounded, and an empty item, are refused", async () => {
  await expect(withSpec("{id: 9007199254740993}")).rejects.toThrow("a.yaml: id of a is too large a number");
  await expect(objectsIn("{kind: List, items: [null]}", "a.yaml")).rejects.toThrow("its object 1 lacks apiVersion");
});

const MAP = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
const bomb = [..."abcdefghij"].map(
  (name, at, all) => `${name}: &${name} [${Array(9).fill(at ? `*${all[at - 1]}` : 1)}]`,
);

test.each([
  ["an alias bomb", MAP + bomb.join("\n"), /a\.yaml:\d+: aliases or nesting run away/],
  ["a long text that is repeated", `${MAP}a: &a ${"x".repeat(100_000)}\nb: [${Array(200).fill("*a")}]`, /run away/],
  ["an alias to itself", `${MAP}data: &a {k: *a}`, /a\.yaml:4: aliases or nesting run away/],
  ["deep nesting", `${MAP}data: ${"[".repeat(20_000)}${"]".repeat(20_000)}`, /a\.yaml:4: .*run away/],
  ["an alias with no anchor", `${MAP}data: {k: *a}`, /a\.yaml:4: this alias has no anchor/],
  ["two objects with no --- between them", MAP + MAP, /a\.yaml:6: the key "metadata" is a duplicate. Put a line ---/],
  ["a repeated key", `${MAP}data: {k: a, k: b}`, /a\.yaml:4: the key "k" is a duplicate/],
  ["a tag", `${MAP}data: {k: !vault a}`, /a\.yaml:4: this tag means nothing here/],
  ["a template", `${MAP}data:\n  k: {{ .Values.k }}`, /a\.yaml:5: a key is not plain text/],
  ["a tab", `${MAP}data:\n\tk: a`, /a\.yaml:5: a tab is used to indent/],
  ["a no-break space", `${MAP}data:\n\u00A0\u00A0k: a`, /a\.yaml:5: a no-break space/],
])("%s is refused with its line", async (_, text, cause) => {
  await expect(objectsIn(text, "a.yaml")).rejects.toThrow(cause);
});

test("aliases and merges are expanded, and a key may be repeated with its value", async () => {
  const [{ spec }] = await withSpec("{a: &a {k: 1, l: 1, k: 1}, b: {l: 2, <<: *a}, c: [*a]}");
  expect(spec).toEqual({ a: { k: 1, l: 1 }, b: { k: 1, l: 2 }, c: [{ k: 1, l: 1 }] });
});

test("a chart may repeat a key, but not join two objects", async () => {
  const rendered = (text: string) => objectsIn(text, "chart", { isGenerated: true });
  expect((await rendered(`${MAP}data: {k: a, k: b}`))[0].data).toEqual({ k: "b" });
  await expect(rendered(MAP + MAP)).rejects.toThrow("Put a line ---");
});

test.each(SIZED)("the limit on %s is exact", async (_, limit, objectOf) => {
  expect(await objectsIn(JSON.stringify(objectOf(limit)), "a.yaml")).toHaveLength(1);
  await expect(objectsIn(JSON.stringify(objectOf(limit + 1)), "a.yaml")).rejects.toThrow(
    /^a\.yaml: the \w+ a has \d+ bytes/,
  );
});

test("an object that etcd would not store is refused", async () => {
  await expect(withSpec("x".repeat(1_600_000))).rejects.toThrow("etcd takes 1572864 at most");
});

test("a kept render opens with its key alone", () => {
  const key = randomBytes(32);
  const text = encrypt("password", key);
  expect([decrypt(text, key), decrypt(text, randomBytes(32)), decrypt("", key)]).toEqual([
    "password",
    undefined,
    undefined,
  ]);
});

test("a large manifest is parsed once, and its cache entry holds nothing in the clear", async () => {
  const before = process.env.XDG_CACHE_HOME;
  const home = (process.env.XDG_CACHE_HOME = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-cache-")));
  const text = (password: string) => `password: ${password}\nfiller: ${"x".repeat(100_000)}`;
  const passwordIn = async (source: string) => ((await parseManifests(source, "big.yaml"))[0] as any).password;
  const entries = () => {
    const folder = path.join(home, "nestor/manifests");
    return fs.readdirSync(folder).map((name) => fs.readFileSync(path.join(folder, name), "utf8"));
  };
  try {
    expect(await passwordIn(text("first-secret"))).toBe("first-secret");
    const first = entries();
    expect(await passwordIn(text("first-secret"))).toBe("first-secret");
    expect(entries()).toEqual(first);
    expect(first.join()).not.toContain("first-secret");
    expect(await passwordIn(text("second-secret"))).toBe("second-secret");
    expect(entries()).toHaveLength(1);
  } finally {
    if (before) process.env.XDG_CACHE_HOME = before;
    else delete process.env.XDG_CACHE_HOME;
    fs.rmSync(home, { recursive: true });
  }
});
