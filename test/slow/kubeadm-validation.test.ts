// What `stack validate` lets pass, the real kubeadm must take.
import execa from "execa";
import fc from "fast-check";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { parseAllDocuments, stringify } from "yaml";
import { reservedFlag } from "../../model/cluster/component-flags";
import { kubernetesPrograms } from "../../offline/assembled/kubernetes";
import { initConfig } from "../../model/cluster/kubeadm-config";
import { clusterSettings } from "../../model/cluster/kubeadm-settings";
import { flagFault } from "../../model/topology-file/flag-kinds";
import { FIRST_MINOR, KUBELET_FIELDS } from "../../model/topology-file/kubelet-fields";
import { TopologyError } from "../../model/topology-file/problem";
import { resolveTopology } from "../../model/topology-file/resolve";
import { COMPONENT_NAMES, COMPONENTS } from "../../model/topology/tuning";
import type { Topology } from "../../model/topology/types";
import { minorNumber, PREBUILT_MINOR, resolveVersion } from "../../model/topology/versions";
import { BLANK } from "../support/cluster-view";
import { topologyOf } from "../support/topology";

jest.setTimeout(240_000);

/** The later ones are long Go builds, so a run names one: KUBERNETES_MINOR=1.37. */
const VERSION = resolveVersion(process.env.KUBERNETES_MINOR ?? PREBUILT_MINOR, "bundle");
const MINOR = minorNumber(VERSION);

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-kubeadm-"));
afterAll(() => fs.rmSync(folder, { recursive: true }));

/** Empty if kubeadm takes the configuration. The kubelet's fields go where it decodes them strictly. */
async function complaintOf(topology: Topology) {
  const { name, privateAddress = "192.0.2.11" } = topology.nodes[0]!;
  const record = { hosts: { [name]: { address: privateAddress } } } as never;
  const text = initConfig(
    clusterSettings({ ...topology, kubernetesVersion: VERSION }, record, topology.network.balancer?.vip),
    name,
    BLANK,
  );
  const documents = parseAllDocuments(text, { version: "1.1" })
    .map((document) => document.toJS())
    .map((one) => (one.kind === "KubeletConfiguration" ? { ...one, ...topology.tuning.kubelet } : one));
  const file = path.join(folder, "config.yaml");
  fs.writeFileSync(file, documents.map((one) => JSON.stringify(one)).join("\n---\n"));
  const kubeadm = path.join(await kubernetesPrograms(VERSION, console.error), "kubeadm");
  const { exitCode, stderr } = await execa(kubeadm, ["config", "validate", "--config", file], { reject: false });
  return exitCode === 0 && !/unknown field|unmarshal/.test(stderr) ? "" : stderr;
}

function accepted(file: object) {
  try {
    return topologyOf({ target_kind: "prod", ...file });
  } catch (error) {
    if (error instanceof TopologyError) return undefined;
    throw error;
  }
}

const mostly = <T>(good: fc.Arbitrary<T>, ...odd: T[]) =>
  fc.oneof({ arbitrary: good, weight: 6 }, { arbitrary: fc.constantFrom(...odd), weight: 1 });
const some = (fields: Record<string, fc.Arbitrary<unknown>>) =>
  fc.record(fields, { requiredKeys: [], noNullPrototype: true });
const word = fc.stringMatching(/^[a-z][a-z0-9-]{0,5}[a-z0-9]$/);
const name = mostly(
  fc.array(word, { minLength: 1, maxLength: 3 }).map((parts) => parts.join(".")),
  ...[
    "Upper.example",
    "a_b",
    "a..b",
    "-a",
    "a.",
    "*.example.org",
    "a.*.org",
    "1.2.3",
    "no",
    "007",
    "a".repeat(64),
    "::1",
  ],
);
const range = (...starts: string[]) =>
  fc.tuple(fc.constantFrom(...starts), fc.integer({ min: 5, max: 31 })).map((parts) => parts.join("/"));
const address = mostly(
  fc.constantFrom("192.0.2.11", "198.51.100.7"),
  "127.0.0.1",
  "0.0.0.0",
  "169.254.1.1",
  "224.0.0.9",
);
const files = fc.record({
  nodes: fc.tuple(
    fc.record({
      name,
      roles: fc.constant(["control"]),
      private_address: address,
      taints: fc.constantFrom([], ["a=b:NoSchedule"]),
    }),
  ),
  network: some({
    pod_cidr: range("8.0.0.0", "10.0.0.0", "10.244.0.0"),
    service_cidr: range("10.96.0.0", "16.0.0.0", "172.16.0.0"),
    cluster_domain: name,
    control_plane_port: mostly(fc.integer({ min: 1, max: 65535 }), 0, 65536),
    control_plane_lb: fc.record({ mode: fc.constant("external"), vip: address }),
  }),
  kubernetes: some({
    api_server: some({
      extra_sans: fc.array(name, { maxLength: 2 }),
      args: fc.dictionary(
        mostly(fc.constantFrom("api-audiences", "external-hostname"), "--v", "a=b", ""),
        fc.string(),
        { maxKeys: 2, noNullPrototype: true },
      ),
    }),
  }),
});

test("of 2,000 seeded files, kubeadm takes each one that validates", async () => {
  const passed = fc.sample(files, { seed: 18, numRuns: 2000 }).flatMap((file) => (accepted(file) ? [file] : []));
  expect(passed.length).toBeGreaterThan(150);
  expect(passed.length).toBeLessThan(1600);
  for (const file of passed) {
    const complaint = await complaintOf(accepted(file)!);
    expect(complaint && complaint + stringify(file)).toBe("");
  }
});

test.each([
  ["service_cidr", "10.96.0.0/11", "10.96.0.0/12"],
  ["service_cidr", "10.96.0.0/29", "10.96.0.0/28"],
  ["pod_cidr", "8.0.0.0/7", "8.0.0.0/8"],
  ["pod_cidr", "10.244.0.0/25", "10.244.0.0/24"],
  ["cluster_domain", "Example.org", "example.org"],
])("both draw the line for %s between %s and %s", async (key, bad, good) => {
  const unjudged = resolveTopology({ nodes: [{ name: "a", roles: ["control"] }], network: { [key]: bad } }, "test", "");
  expect([accepted({ network: { [key]: bad } }), await complaintOf(unjudged)]).toEqual([
    undefined,
    expect.stringMatching(/\w/),
  ]);
  expect(await complaintOf(accepted({ network: { [key]: good } })!)).toBe("");
});

test("kubeadm takes each dual stack that validates", async () => {
  const ranges = [47, 48, 64, 65].flatMap((pods) =>
    [63, 108, 124, 125].map((services) => ({
      pod_cidr_v6: `fd00:10::/${pods}`,
      service_cidr_v6: `fd00:96::/${services}`,
    })),
  );
  const passed = ranges.flatMap((network) => accepted({ network }) ?? []);
  expect(passed).toHaveLength(4);
  for (const topology of passed) expect(await complaintOf(topology)).toBe("");
});

test("each field of the kubelet's that nestor knows is one, of the type that nestor takes", async () => {
  const named = ["none", "None", "pod", "Watch", "VersionTLS12", "10Mi", "1m", "1s", "AlwaysVerify", "0"];
  const samples = [
    true,
    2,
    0.5,
    ...named,
    ["192.0.2.1"],
    ["pods"],
    { cpu: "1" },
    { "pid.available": "1m" },
    { A: true },
  ];
  const kubelet = [...KUBELET_FIELDS]
    .filter(([field]) => (FIRST_MINOR[field] ?? 0) <= MINOR)
    .map(([field, schema]) => [field, [{}, [], ...samples].find((sample) => schema.safeParse(sample).success)]);
  expect(kubelet.filter(([, sample]) => sample === undefined)).toEqual([]);
  const plain = accepted({})!;
  const withFields = (fields: object) => ({ ...plain, tuning: { ...plain.tuning, kubelet: { ...fields } } });
  expect(await complaintOf(withFields(Object.fromEntries(kubelet)))).toBe("");
  expect(await complaintOf(withFields({ maxPod: 1 }))).toContain("maxPod");
});

test.each(COMPONENT_NAMES)("each flag that the real %s lists is known, and judged by its type", async (component) => {
  const program = path.join(await kubernetesPrograms(VERSION, console.error), COMPONENTS[component].program);
  const listed = [...(await execa(program, ["--help"])).stdout.matchAll(/^ {2,6}(?:-\w, )?--([\w-]+)(?: (\S+))?/gm)];
  const samples: Record<string, string> = {
    bool: "false",
    duration: "1h30m",
    int: "2",
    int32: "2",
    Level: "2",
    float: "0.5",
    float32: "0.5",
  };
  const misjudged = listed.filter(([, name = "", type = "bool"]) => {
    const fault = (...values: string[]) => flagFault(component, name, values, MINOR);
    const sample = samples[type];
    return !reservedFlag(component, name) && (sample ? fault(sample) || !fault("word") : fault());
  });
  expect(listed.length).toBeGreaterThan(50);
  expect(misjudged.map(([, name]) => name)).toEqual([]);
});
