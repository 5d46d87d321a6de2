import { planMarkdown } from "../../cli/runs/plan-markdown";
import { planText } from "../../cli/runs/plan-text";
import { changedFields, changedSettings } from "../../model/engine/diff";
import { entryFields } from "../../model/engine/diff-text";
import { withHandEditsGivenUp, withHandEditsKept } from "../../model/engine/field-owners";
import { changesTo, handEdits, objectReview, withoutBlankCaBundles } from "../../model/engine/object-review";
import { configsReadBy, readsText } from "../../model/engine/restarts";
import { planOf } from "../../model/engine/run";
import { topologyOf } from "../support/topology";

const stack = { name: "lab", topology: topologyOf() } as any;
const linesOf = (from: unknown, to: unknown) =>
  entryFields({ action: "update", kind: "ConfigMap", name: "a", restarts: false, fields: [{ path: "a", from, to }] });
const step = (op: string, type: string, name: string, rest = {}) => ({
  op,
  type,
  urn: `urn:pulumi:lab::nestor::nestor:phase:bootstrap$${type}::${name}`,
  ...rest,
});
const planWith = (steps: any[], events: any[] = []) =>
  ({ phases: planOf(steps, [], ["bootstrap"], events), leftovers: [], warnings: [] }) as any;

test("an item put first shifts no other, and an empty mapping is told only where it is all there is", () => {
  const before = { env: [{ name: "B", value: "1" }], limits: {}, volume: {} };
  const after = { env: [{ name: "A", value: "2" }, ...before.env], limits: { cpu: "1" }, emptyDir: {} };
  expect(changedFields(before, after)).toEqual([
    { path: "emptyDir", from: null, to: {} },
    { path: "env[A].value", from: null, to: "2" },
    { path: "limits.cpu", from: null, to: "1" },
    { path: "volume", from: {}, to: null },
  ]);
});

test("a long line is cut to where it differs, and a control character is spelt out", () => {
  const [line] = linesOf(`${"x".repeat(5000)}old`, `${"x".repeat(5000)}new`);
  expect([line!.length < 300, line]).toEqual([true, expect.stringMatching(/old.*→.*new/)]);
  expect(linesOf("a\nb\n", "a\n\u001b[2J\rc\n")).toContain("+     \\u{1b}[2J\\u{d}c");
});

test("a value can't close its block of Markdown", () => {
  const fields = [{ path: "data.a", from: "a\nb\n", to: "a\n````\n<img src=x>\n" }];
  const review = { object: "ConfigMap a/b", fields, kept: [], restarts: false, hasPods: false };
  const plan = planWith([step("update", "kubernetes:core/v1:ConfigMap", "a/b")], [{ kind: "review", review }]);
  expect(planMarkdown(stack, plan)).toMatch(/^`{5}diff\n[^]*<img src=x>\n`{5}$/m);
});

test("a first mount is counted by kind", () => {
  const objects = ["a", "b"].map((name) => step("create", "kubernetes:core/v1:Service", `apps/${name}`));
  const text = planText(stack, planWith([step("create", "command:local:Command", "entry"), ...objects]));
  expect([text.includes("bootstrap: create 2 Service"), text.includes("apps/a")]).toEqual([true, false]);
});

test("the cluster's settings are values, with no hash and no password", () => {
  const state = (input: object) => ({ inputs: { environment: { NESTOR_INPUT: JSON.stringify(input) } } });
  const task = step("update", "command:local:Command", "bootstrap/task/cluster", {
    old: state({ kubernetesVersion: "1.34.3", settings: "44b3" }),
    new: state({ kubernetesVersion: "1.34.9", settings: "52ab", proxy: "http://me:p@ss@proxy:3128" }),
  });
  expect(planWith([task]).phases[0].diff[0].fields).toEqual([
    { path: "kubernetesVersion", from: "1.34.3", to: "1.34.9" },
    { path: "proxy", from: null, to: "http://me:(secret)@proxy:3128" },
  ]);
  expect(changedSettings({}, { "--oidc-client-secret": "x" })[0]!.to).toBe("(secret)");
});

describe("an edit by hand", () => {
  const entry = (manager: string, time: string, ...keys: string[]) => ({
    manager,
    time,
    fieldsV1: { "f:data": Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) },
  });
  const managedFields = [
    entry("ours", "2026-02-01T00:00:00Z", "a"),
    entry("kubectl-client-side-apply", "2026-01-01T00:00:00Z", "former"),
    entry("kubectl-edit", "2026-03-01T00:00:00Z", "pasted"),
    entry("operator", "2026-03-01T00:00:00Z", "generated"),
  ];
  const declared = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "a" }, data: { a: "1" } };
  const data = { a: "1", former: "2", pasted: "db hunter2hunter2", generated: "3" };
  const live = { ...declared, metadata: { name: "a", managedFields }, data };
  const versions = { declared, live, manager: "ours", secrets: [], ignored: [], takenOverAt: "2026-02-01T00:00:00Z" };

  test("is neither a controller's field nor a former tool's, and hides a pasted secret", () => {
    expect(
      objectReview(versions, "", changesTo(versions, live), handEdits(versions, []), ["hunter2hunter2"]),
    ).toMatchObject({
      fields: [],
      kept: [{ path: "data.pasted", from: "(secret)", to: "(secret)", by: "kubectl-edit at 2026-03-01T00:00:00Z" }],
    });
  });

  test("is out of the provider's reach until it is given up", () => {
    const reached = (entries: { manager: string }[]) => entries.filter(({ manager }) => manager.startsWith("kubectl"));
    const kept = withHandEditsKept(managedFields, managedFields, "ours");
    expect([kept.length, reached(kept).length, reached(withHandEditsGivenUp(kept)).length]).toEqual([4, 0, 2]);
    expect(withHandEditsKept(kept, kept, "ours")).toEqual(kept);
  });
});

test("a reader follows only the keys that it reads", () => {
  const spec = {
    initContainers: [{ env: [{ name: "A", valueFrom: { configMapKeyRef: { name: "c", key: "a" } } }] }],
    volumes: [{ name: "v", secret: { secretName: "s", items: [{ key: "b", path: "b" }] } }],
  };
  const reader = { apiVersion: "apps/v1", kind: "Deployment", metadata: { name: "a" }, spec: { template: { spec } } };
  const reads = (revisions: any) => readsText(configsReadBy(reader).map((use) => ({ ...use, revisions })));
  expect([reads({}), reads({ other: "1" })]).toEqual([undefined, undefined]);
  expect(reads({ a: "1", b: "2" })).toMatch(/^configmap\/c@\w+ secret\/s@\w+$/);
  expect(reads({ b: "2" })).not.toBe(reads({ b: "3" }));
});

test("a blank caBundle is left to its controller", () => {
  const webhooks = ["Cg==", "", "Zm9v"].map((caBundle) => ({ clientConfig: { caBundle } }));
  const hook = { apiVersion: "v1", kind: "ValidatingWebhookConfiguration", metadata: { name: "a" }, webhooks };
  expect(withoutBlankCaBundles(hook).webhooks).toEqual([{ clientConfig: {} }, { clientConfig: {} }, webhooks[2]]);
});
