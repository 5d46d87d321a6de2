import fs from "node:fs";
import path from "node:path";
import { rootCertificates } from "node:tls";
import { X509Certificate } from "node:crypto";
import { parse, stringify } from "yaml";
import {
  credentialsPath,
  exportedKubeconfigNotice,
  verifiedCredentials,
  serverUrl,
} from "../../adapters/kube/credentials";
import { writeAtomically } from "../../adapters/system/files";
import { updateRecord } from "../../adapters/stack/identity-record";
import { mergeContext, removeContext } from "../../adapters/stack/kubeconfig/edit";
import { fingerprintOf, kubeconfigOf } from "../../model/hosts/kubeconfig";
import { createBench } from "../support/bench";

const credentials = (index: number, server = "https://192.0.2.1:6443") => ({
  cluster: { "certificate-authority-data": btoa(rootCertificates[index]!), server },
  user: { token: `token-${index}` },
});
const [ours, theirs] = [credentials(0), credentials(1)];
const OPERATOR = `# mine\n${stringify({ ...kubeconfigOf("work", theirs), preferences: { colors: true } })}`;

let bench: ReturnType<typeof createBench>;
const file = (name: string, text?: string) => {
  const full = path.join(bench.root, name);
  if (text !== undefined) writeAtomically(full, text);
  return full;
};

beforeEach(() => {
  bench = createBench({});
  delete process.env.KUBECONFIG;
});
afterEach(() => bench.remove());

test("the fingerprint is that of the CA whatever its line ends, and of the URL only without one", () => {
  const expected = new X509Certificate(rootCertificates[0]!).fingerprint256.replaceAll(":", "").toLowerCase();
  const crlf = btoa(rootCertificates[0]!.replaceAll("\n", "\r\n"));
  expect(fingerprintOf({ server: "https://other", "certificate-authority-data": crlf })).toBe(expected);
  expect(fingerprintOf({ server: "https://a" })).not.toBe(fingerprintOf({ server: "https://b" }));
});

test.each([
  ["2001:db8::1", "https://[2001:db8::1]:6443"],
  ["api.example.org", "https://api.example.org:6443"],
])("the endpoint %s is the server %s", async (endpoint, url) => {
  const stack = bench.declare({ target_kind: "prod", network: { control_plane_endpoint: endpoint } });
  await updateRecord(stack);
  expect(await serverUrl(stack)).toBe(url);
});

describe("the stack's context", () => {
  test("goes in and out through a symbolic link, keeping all else", async () => {
    const real = file("dotfiles/kube", OPERATOR);
    fs.symlinkSync(real, file("config"));
    await mergeContext(file("config"), "banc", ours);
    await mergeContext(file("config"), "banc", ours);
    const merged = parse(fs.readFileSync(real, "utf8"));
    expect(merged["current-context"]).toBe("work");
    expect(merged.users.map(({ name }: { name: string }) => name)).toEqual(["work-admin", "banc-admin"]);
    expect(fs.statSync(real).mode & 0o777).toBe(0o600);
    await removeContext(file("config"), "banc", fingerprintOf(ours.cluster));
    expect(fs.lstatSync(file("config")).isSymbolicLink()).toBe(true);
    expect(parse(fs.readFileSync(real, "utf8"))).toEqual(parse(OPERATOR));
    expect(fs.readFileSync(real, "utf8")).toMatch(/^# mine/);
  });

  test("never replaces or removes a namesake for another cluster", async () => {
    const config = file("config", OPERATOR);
    await expect(mergeContext(config, "work", ours)).rejects.toThrow("for another cluster");
    await removeContext(config, "work", fingerprintOf(ours.cluster));
    expect(fs.readFileSync(config, "utf8")).toBe(OPERATOR);
  });

  test("waits for kubectl's lock, and writers lose nothing of each other's", async () => {
    const config = file("config", "contexts: null\n");
    file("config.lock", "");
    const writers = ["one", "two"].map((stack, index) => mergeContext(config, stack, credentials(index)));
    await new Promise(setImmediate);
    expect(fs.readFileSync(config, "utf8")).toBe("contexts: null\n");
    fs.rmSync(file("config.lock"));
    await Promise.all(writers);
    expect(parse(fs.readFileSync(config, "utf8")).contexts).toHaveLength(2);
  });

  test("leaves a damaged file as it is", async () => {
    const config = file("config", "clusters: [");
    await expect(mergeContext(config, "banc", ours)).rejects.toThrow(
      "config:1: the indentation is off, or a bracket is not closed",
    );
    expect(fs.readFileSync(config, "utf8")).toBe("clusters: [");
  });
});

describe("credentials", () => {
  beforeEach(async () => {
    await updateRecord(bench.stack, (record) => ({ ...record, fingerprint: fingerprintOf(ours.cluster) }));
    writeAtomically(credentialsPath(bench.stack), stringify(kubeconfigOf("bench", ours)));
  });

  test("come from a KUBECONFIG list where it holds the stack's cluster, with the CA in a file", () => {
    file("tunnel/ca.crt", rootCertificates[0]);
    const cluster = { server: "https://localhost:1", "certificate-authority": "ca.crt" };
    const tunnel = file("tunnel/config", stringify(kubeconfigOf("any-name", { ...ours, cluster })));
    process.env.KUBECONFIG = [file("work", OPERATOR), file("absent"), tunnel].join(path.delimiter);
    expect(verifiedCredentials(bench.stack)).toEqual(credentials(0, "https://localhost:1"));
    expect(exportedKubeconfigNotice(bench.stack)).toBeUndefined();
  });

  test.each([stringify(kubeconfigOf("bench", theirs)), "not: [yaml"])(
    "pass over a KUBECONFIG that does not",
    (text) => {
      process.env.KUBECONFIG = file("other", text);
      expect(verifiedCredentials(bench.stack)).toEqual(ours);
      expect(exportedKubeconfigNotice(bench.stack)).toContain("passed over");
    },
  );

  test("of another cluster in the stack's own file are refused", () => {
    writeAtomically(credentialsPath(bench.stack), stringify(kubeconfigOf("bench", theirs)));
    expect(() => verifiedCredentials(bench.stack)).toThrow(/^Refused: .*expected the cluster \w{12}, found \w{12}/);
  });
});
