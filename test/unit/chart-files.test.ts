// The files of an add-on's chart, with the real Helm.
import fs from "node:fs";
import path from "node:path";
import { addonRelease } from "../../adapters/upstream/addons/chart";
import { fillPlaceholders, placeholdersIn } from "../../model/phase/placeholders";
import { createBench } from "../support/bench";

const KEY = Buffer.from(Array.from({ length: 32 }, (_, at) => 0xc8 + at));
const bench = createBench({});
const write = (name: string, content: string | Buffer) => {
  fs.mkdirSync(path.dirname(path.join(bench.root, name)), { recursive: true });
  fs.writeFileSync(path.join(bench.root, name), content);
};
const revealed = (text: string) =>
  fillPlaceholders(
    text,
    placeholdersIn(text).map(({ name }) => Buffer.from(name, "base64").toString()),
  );

/** What the template's `expression` gives. `mounted` is what state has. */
async function rendered(expression: string, addon: object, mounted: string[] = []) {
  write(
    "shop/templates/a.yaml",
    `apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n  it: {{ ${expression} }}\n`,
  );
  const stack = bench.declare({ addons: [{ name: "shop", chart: "shop", ...addon }] });
  const warnings: string[] = [];
  const site = { kubernetesVersion: "1.34.3", needed: [], mounted: async () => [{ metadata: {}, mounted }] };
  const release = await addonRelease(stack, stack.topology.addons[0], site, (text) => warnings.push(text));
  const [{ data }] = release.objects as any;
  return { value: revealed(data.it), isSecret: placeholdersIn(data.it).length > 0, warnings };
}

const withSecret = (content: string | Buffer, expression: string, mounted?: string[]) => {
  write("a,%zz", content);
  return rendered(expression, { secret_files: { key: "a,%zz" } }, mounted);
};

beforeAll(() => write("shop/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n"));
afterAll(bench.remove);

test.each([KEY, Buffer.from("00017fc285e280a8efbbbf0a", "hex")])(
  "a binary secret arrives byte for byte",
  async (key) => {
    const expected = { value: key.toString("base64"), isSecret: true, warnings: [] };
    expect(await withSecret(key, ".Values.key | b64enc")).toEqual(expected);
  },
);

test("a binary secret goes where a text would", async () => {
  write("key", KEY);
  const addon = { values: { list: [{}, { kept: "a" }] }, secret_files: { "list.1.tls\\.key,=[": "key" } };
  const expression = 'print (index .Values.list 1 "kept") (index .Values.list 1 "tls.key,=[") | b64enc';
  expect((await rendered(expression, addon)).value).toBe(Buffer.from([0x61, ...KEY]).toString("base64"));
});

test("a chart that would turn a binary secret into text is refused", async () => {
  await expect(withSecret(KEY, ".Values.key | quote")).rejects.toThrow("would not arrive byte for byte");
});

test.each([
  [KEY, KEY.toString("latin1"), KEY],
  ["word\n\n", "word\n\n", "word"],
  ["\uFEFFa\nb\n", "\uFEFFa\nb\n", "a\nb\n"],
])("a secret that was mounted as it was misread keeps its value", async (content, misread, right) => {
  const [before, after] = [misread, right].map((one) => Buffer.from(one).toString("base64"));
  expect(await withSecret(content, ".Values.key | b64enc", ["a", before])).toMatchObject({
    value: before,
    warnings: [expect.stringContaining("keeps that value")],
  });
  expect(await withSecret(content, ".Values.key | b64enc", ["a", after])).toMatchObject({ value: after, warnings: [] });
});

test("a file of values is decoded and checked", async () => {
  const given = (content: string | Buffer) => {
    write("values", content);
    return rendered(".Values.word", { values_files: ["values"] });
  };
  expect((await given(Buffer.from("\uFEFFword: clé\r\n", "utf16le"))).value).toBe("clé");
  await expect(given("word: a\nword: b\n")).rejects.toThrow(
    /values_files of shop: .*values:2: the key "word" is a dup/,
  );
  await expect(given("word: &a [*a]\n")).rejects.toThrow("values:1: aliases or nesting run away");
  await expect(given("- word\n")).rejects.toThrow("not a mapping of values");
});

test("a chart with a link to itself is refused", async () => {
  fs.symlinkSync(".", path.join(bench.root, "shop/self"));
  await expect(rendered("1", {})).rejects.toThrow(/chart of shop: .*shop\/self: this symbolic link/);
});
