import execa from "execa";
import fc from "fast-check";
import fs from "node:fs";
import path from "node:path";
import { readS3Keys } from "../../adapters/backup/s3-keys";
import { readFlagFiles } from "../../adapters/cluster/flag-files";
import { passphraseEnvironment, passphraseOf, refuseUndecodedPassphrase } from "../../adapters/engine/passphrase";
import { setRestoreStage } from "../../adapters/stack/restoring";
import { publicKeyFor } from "../../adapters/hosts/first-access/login";
import { credentialsIn } from "../../adapters/stack/kubeconfig/read";
import { mergeContext } from "../../adapters/stack/kubeconfig/edit";
import { manifestObjects } from "../../adapters/upstream/addons/manifests";
import { readSecretFile } from "../../adapters/upstream/addons/secret-files";
import { MIB, readText } from "../../adapters/system/user-file";
import { run as generate } from "../../cli/commands/artifact-generate";
import { passwordIn } from "../../cli/passwords";
import { readSavedPlan, savePlan } from "../../cli/runs/saved-plan";
import { createBench } from "../support/bench";

const bench = createBench({});
const at = (name: string) => path.join(bench.root, name);
const write = (name: string, content: string | Buffer) => {
  fs.mkdirSync(path.dirname(at(name)), { recursive: true });
  fs.writeFileSync(at(name), content);
  return at(name);
};
const utf16 = (text: string) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le");
const latin1 = (text: string) => Buffer.from(text, "latin1");
afterAll(bench.remove);

describe("text", () => {
  test.each([
    ["UTF-8", Buffer.from("clé 🔑")],
    ["UTF-8 with a mark", Buffer.from("\uFEFFclé 🔑")],
    ["UTF-16LE", utf16("clé 🔑")],
    ["UTF-16BE", utf16("clé 🔑").swap16()],
  ])("in %s is read as typed", (_, bytes) => {
    expect([readText(write("text", bytes)), passwordIn(at("text"), "--file")]).toEqual(["clé 🔑", "clé 🔑"]);
  });

  test.each([
    ["Windows-1252", latin1("clé")],
    ["UTF-16 with no mark", Buffer.from("cle", "utf16le")],
    ["UTF-16 that is cut short", utf16("cle").subarray(0, -1)],
    ["UTF-32", Buffer.from("fffe000063000000", "hex")],
  ])("in %s is refused by name", (_, bytes) => {
    expect(() => passwordIn(write("text", bytes), "--file")).toThrow(/^--file: .*text: .*Save it as UTF-8\.$/);
  });

  test("that has no end is refused", () => expect(() => readText("/dev/zero")).toThrow("over the limit of 1 MiB"));
});

describe("a secret file", () => {
  const pem = "-----BEGIN KEY-----\r\nAA==\r\n-----END KEY-----\r\n";
  test.each([
    ["sécret-1\n\n", "sécret-1"],
    ["\r\n \r\n sécret 1 \r\n", " sécret 1 "],
    [utf16("sécret\n"), "sécret"],
    [`\uFEFF${pem}`, pem],
  ])("%j gives its text", (content, secret) => expect(readSecretFile(write("secret", content)).secret).toBe(secret));

  test("that is binary is left as it is", () => {
    const keys = ["c8c9cacbcccdcecf", "000102030a", "fffe1234abcd", "efbbbf01020d0a", "6100620063", "80019c0a"];
    for (const key of keys) {
      expect(Buffer.from(readSecretFile(write("secret", Buffer.from(key, "hex"))).secret).toString("hex")).toBe(key);
    }
  });

  test("that is blank, or a line in a legacy code page, is refused", () => {
    expect(() => readSecretFile(write("secret", "\n\n"))).toThrow("secret: the file is empty");
    expect(() => readSecretFile(write("secret", latin1("sécret\r\n")))).toThrow("Save it as UTF-8");
  });
});

describe("S3 keys", () => {
  const ID = "AWS_ACCESS_KEY_ID";
  const SECRET = "AWS_SECRET_ACCESS_KEY";
  const profile = (name: string, id: string) => `[${name}]\naws_access_key_id = ${id}\naws_secret_access_key = s/+=\n`;
  const keysIn = (content: string | Buffer) => readS3Keys(write("keys", content));

  test.each([
    ["the default profile", `${profile("work", "w")}aws_session_token = w\n${profile("default", "id")}`],
    ["the last assignment", `${ID}=old\n${SECRET}=old\nexport ${ID}=id # new\n${SECRET}='s/+='\n# ${ID}=older\n`],
    ["UTF-16", utf16(`${ID}=id\n${SECRET}="s/+="\nexport ${ID} ${SECRET}\n`)],
    ["a profile with no header", profile("x", "id").slice(4)],
  ])("come from %s", (_, content) => expect(keysIn(content)).toEqual({ [ID]: "id", [SECRET]: "s/+=" }));

  test("keep their spaces and their session token", () => {
    expect(keysIn(`${ID}=id\n${SECRET}="two words"\nAWS_SESSION_TOKEN=t==\n`)).toEqual({
      [ID]: "id",
      [SECRET]: "two words",
      AWS_SESSION_TOKEN: "t==",
    });
    expect(keysIn(`${profile("default", "id")}aws_session_token=t==`).AWS_SESSION_TOKEN).toBe("t==");
  });

  test.each([
    [profile("work", "hidden"), "no [default] profile"],
    [profile("default", "hidden") + profile("default", "hidden"), "aws_access_key_id twice"],
    [profile("default", "hidden#1"), "quotes or a comment"],
    [`${ID}=id\n${SECRET}=hidden words`, "line 2 is not a plain assignment"],
    [`${ID}=id\n${SECRET}=hidden\nunset ${SECRET}`, "line 3 is not a plain assignment"],
    [`${ID}=id\n${SECRET}=$(cat hidden)`, "line 2 is not a plain assignment"],
    [`${ID}=hidden`, `has no ${SECRET}`],
  ])("in %j are refused, and not printed", (content, cause) => {
    expect(() => keysIn(content)).toThrow(cause);
    expect(() => keysIn(content)).not.toThrow("hidden");
  });

  test("are what a shell takes, unless they are refused", () => {
    const word = fc.string({ unit: fc.constantFrom(..."aB1/+=#!^,*$ '\"\\~"), minLength: 1, maxLength: 5 });
    let taken = 0;
    const property = fc.property(word, fc.constantFrom("", "'", '"'), (value, quote) => {
      const text = `${ID}=id\n${SECRET}=${quote}${value}${quote}\n`;
      let keys: Record<string, string>;
      try {
        keys = keysIn(text);
      } catch (error) {
        return void expect(error.message).toMatch(/keys: (line 2|it has no)/);
      }
      taken += 1;
      expect(keys[SECRET]).toBe(execa.sync("sh", { input: `${text}printf %s "$${SECRET}"` }).stdout);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
    expect(taken).toBeGreaterThan(100);
  });
});

describe("a folder of manifests", () => {
  const map = (name: string) => `apiVersion: v1\nkind: ConfigMap\nmetadata: {name: ${name}}\n`;
  const read = async (...manifests: string[]) => {
    const stack = bench.declare({ addons: [{ name: "team", manifests }] });
    const warnings: string[] = [];
    const objects = await manifestObjects(stack, stack.topology.addons[0], (text) => warnings.push(text));
    return [objects.map(({ metadata }) => metadata.name), warnings];
  };

  test("has each of its files mounted or named", async () => {
    write("all/UPPER.YAML", utf16(map("upper")));
    write("all/a.yaml.txt", map("text"));
    write("all/empty.yaml", "");
    write("all/sub/b.yml", map("below"));
    write("all/.old/c.yaml", map("hidden"));
    const expected = [
      ["upper", "below"],
      [
        expect.stringMatching(/not: \.old\/c\.yaml, a\.yaml\.txt\.$/),
        expect.stringContaining("empty.yaml holds no object"),
      ],
    ];
    expect(await read("all")).toEqual(expected);
    expect(await read("all", "all/sub")).toEqual(expected);
  });

  test("has its kustomizations built", async () => {
    write("mixed/a.yaml", map("loose"));
    write("mixed/app/kustomization.yaml", "namePrefix: prod-\nresources: [base]\n");
    write("mixed/app/base/kustomization.yaml", "resources: [b.yaml]\n");
    write("mixed/app/base/b.yaml", map("built"));
    expect(await read("mixed")).toEqual([["loose", "prod-built"], []]);
    expect(await read("mixed/app/kustomization.yaml")).toEqual([["prod-built"], []]);
    write("mixed/app/base/kustomization.yaml", "resources: [gone.yaml]\n");
    await expect(read("mixed")).rejects.toThrow(/app: this kustomization does not build[^]*gone\.yaml/);
  }, 60_000);

  test.each([
    ["b.yaml", "leads back to itself"],
    [".", "leads to a folder that holds it"],
  ])("with a link to %s is refused", async (target, cause) => {
    const folder = path.dirname(write(`to-${target.length}/a.yaml`, map("a")));
    fs.symlinkSync(target, path.join(folder, "b.yaml"));
    await expect(read(folder)).rejects.toThrow(`b.yaml: this symbolic link ${cause}`);
  });

  test("with a file past the limit is refused", async () => {
    fs.truncateSync(write("big/a.yaml", map("a")), 16 * MIB + 1);
    await expect(read("big")).rejects.toThrow("a.yaml: the file is over the limit of 16 MiB");
  });
});

test("a flag's file is decoded, and checked if it is YAML", () => {
  const stack = bench.declare({ kubernetes: { api_server: { args: { "audit-policy-file": "policy" } } } });
  write("policy", "\uFEFFkind: Policy\n");
  expect(Object.values(readFlagFiles(stack))).toEqual(["kind: Policy\n"]);
  write("policy", "rules: []\nrules: [{level: None}]\n");
  expect(() => readFlagFiles(stack)).toThrow(/audit-policy-file: .*policy:2: the key "rules" is a duplicate/);
});

test("a file of authorizers neither opens the cluster nor shuts its own programs out", () => {
  const stack = bench.declare({ kubernetes: { api_server: { args: { "authorization-config": "authorizers" } } } });
  const read = (...types: string[]) => {
    write("authorizers", JSON.stringify({ authorizers: types.map((type) => ({ type })) }));
    return () => readFlagFiles(stack);
  };
  expect(read("Node", "RBAC", "AlwaysAllow")).toThrow(/authorizers: AlwaysAllow lets anybody/);
  expect(read("RBAC")).toThrow("types Node and RBAC");
  expect(read("Node", "RBAC")).not.toThrow();
  expect(read("Node", "Webhook")).not.toThrow();
});

test("a kubeconfig is read in UTF-16, and one that can't be decoded is not rewritten", async () => {
  const cluster = { server: "https://192.0.2.1:6443" };
  const config = { clusters: [{ name: "é", cluster }], contexts: [{ name: "é", context: { cluster: "é" } }] };
  const text = JSON.stringify(config);
  expect(credentialsIn([write("config", utf16(text))])).toEqual([{ context: "é", cluster, user: {} }]);
  await expect(mergeContext(write("config", latin1(text)), "lab", { cluster, user: {} })).rejects.toThrow("as UTF-8");
  expect(fs.readFileSync(at("config"))).toEqual(latin1(text));
  expect(() => credentialsIn([write("config", "users:\n- token: |hidden\n")])).toThrow(/config:2: (?!.*hidden)/);
});

test("a public key is read in UTF-16", async () => {
  const stack = bench.declare({ target_kind: "prod" });
  const key = "ssh-ed25519 AAAA zoé";
  expect(await publicKeyFor(stack, stack.topology.nodes[0].name, write("key.pub", utf16(`${key}\n`)))).toBe(key);
});

describe("a passphrase file that can't be decoded", () => {
  const before = process.env;
  beforeAll(() => {
    const file = write("phrase", latin1("clé\n"));
    process.env = { ...before, PULUMI_CONFIG_PASSPHRASE: undefined, PULUMI_CONFIG_PASSPHRASE_FILE: file };
    jest.spyOn(console, "error").mockImplementation(() => undefined);
  });
  afterAll(() => {
    process.env = before;
    jest.restoreAllMocks();
  });

  test("starts no backups", () => {
    expect(() => refuseUndecodedPassphrase(bench.stack)).toThrow("nestor stack passphrase -s bench --new-file");
  });

  test("starts no state, but for a restore, which gets the passphrase of its backup", async () => {
    expect(() => passphraseEnvironment(bench.stack, true)).toThrow("is not plain UTF-8");
    await setRestoreStage(bench.stack, "rebuilding");
    expect(passphraseOf(bench.stack)).toBe("cl\uFFFD");
    expect(passphraseEnvironment(bench.stack, true)).toEqual({ PULUMI_CONFIG_PASSPHRASE: "cl\uFFFD" });
  });
});

describe("an option that writes a file", () => {
  const options = (output: string, what?: string) => ({ options: { output, what }, stack: async () => bench.stack });
  beforeAll(() => jest.spyOn(console, "error").mockImplementation(() => undefined));
  afterAll(() => jest.restoreAllMocks());

  test.each<[string, (file: string) => unknown]>([
    ["preview --out", (file) => savePlan(file, bench.stack, { phases: [], leftovers: [] } as any)],
    ["artifact generate -o", (file) => generate(options(file) as any)],
    ["artifact generate --what run-params -o", (file) => generate(options(file, "run-params") as any)],
  ])("%s replaces an empty file and its own, and no other", async (_, save) => {
    await save(write("out", ""));
    const own = readText(at("out"));
    await save(write("out", `${own}\n`));
    expect(readText(at("out"))).toBe(own);
    for (const content of [fs.readFileSync(bench.stack.file), Buffer.from("ff00", "hex")]) {
      await expect((async () => save(write("out", content)))()).rejects.toThrow(/Refused: .*out exists/);
      expect(fs.readFileSync(at("out"))).toEqual(content);
    }
  });

  test("a saved plan is read in UTF-16", () => {
    savePlan(at("plan"), bench.stack, { phases: [], leftovers: [] } as any);
    expect(readSavedPlan(write("plan", utf16(readText(at("plan"))))).stack).toBe("bench");
  });
});
