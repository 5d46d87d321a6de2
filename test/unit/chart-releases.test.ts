// Installs and upgrades of a chart, with the real Helm, against a cluster that is a list of objects.
import { X509Certificate } from "node:crypto";
import { releaseOf } from "../../adapters/upstream/charts/release";
import { chartAt } from "../../adapters/upstream/charts/files";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { ensureTools } from "../../adapters/toolchain";
import { packageRoot } from "../../adapters/system/project";
import { revealedText } from "../../model/phase/placeholders";
import { hooksFor } from "../../model/upstream/charts/hooks";
import { instrumented } from "../../model/upstream/charts/instrument";
import { builtInKinds } from "../../model/upstream/charts/kinds";
import { withLaterDraws } from "../../model/upstream/charts/release-record";
import { matching } from "../../model/upstream/charts/lookups";
import { mapStrings } from "../../model/upstream/objects";
import { writeAtomically } from "../../adapters/system/files";
import { sourceFolder } from "../../adapters/upstream/sources/cache";
import { resolvePhases } from "../../components/base/resolve";
import { outsidePerimeter } from "../../model/phase/perimeter";
import { ownObjects } from "../../model/phase/plan-contents";
import { planDigest } from "../../model/phase/releases";
import { sourceOf } from "../../model/upstream/sources";
import { createBench } from "../support/bench";
import { chartArchive, emptySourceCache } from "../support/charts";

jest.setTimeout(120_000);
beforeAll(() => ensureTools(["helm"], { root: packageRoot, progress: console.error }));

const revealed = (data: unknown): any => mapStrings(data, revealedText);
const object = (kind: string, name: string, body: string) =>
  `---\napiVersion: v1\nkind: ${kind}\nmetadata: { name: ${name} }\n${body}\n`;
const NAMESPACE = { apiVersion: "v1", kind: "Namespace", metadata: { name: "app" } };

class Site {
  live: any[] = [NAMESPACE];
  mounted: any[] = [];
  needed: any[] = [];
  record?: any;
  status?: "ready" | "retired" | "taken-over";

  async plan(template: string, values: object = {}, others: Record<string, string> = {}) {
    const texts = {
      "Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0}",
      "templates/a.yaml": template,
      ...others,
    };
    const files = new Map(Object.entries(texts).map(([file, text]) => [file, Buffer.from(text)]));
    const chart = {
      origin: "The chart",
      release: "app",
      namespace: "app",
      files,
      valuesTexts: [],
      values,
      secrets: {},
    };
    const cluster = { kinds: builtInKinds("1.34.3"), lookUp: async (lookup) => matching(this.live, lookup) };
    return releaseOf(chart, { ...this, kubernetesVersion: "1.34.3", cluster, mounted: async () => this.mounted });
  }

  /** Returns the data of each object, decoded. */
  async up(...args: Parameters<Site["plan"]>) {
    const release = await this.plan(...args);
    this.live = [
      ...this.live.filter((it) => !this.mounted.includes(it)),
      ...(this.mounted = revealed(release.objects)),
    ];
    [this.record, this.status] = [revealed(release.secret).data, "ready"];
    expect(await this.plan(...args)).toEqual(release);
    const dataOf = ({ kind, data }) => (kind === "Secret" ? mapStrings(data, atob) : data);
    return Object.fromEntries(this.mounted.map((it) => [it.metadata.name, dataOf(it)])) as any;
  }
}

/** A phase's plan, with these files for cert-manager's chart. */
async function plannedWith({ stack }: ReturnType<typeof createBench>, files: Record<string, string>, phase: string) {
  const [cache, source] = [emptySourceCache(), sourceOf("cert-manager")];
  const env = jest.replaceProperty(process, "env", { ...process.env, XDG_CACHE_HOME: cache });
  try {
    writeAtomically(
      path.join(sourceFolder(source), ...Object.keys(source.files)),
      await chartArchive(source.id, files),
    );
    return (await resolvePhases(stack)).find(({ name }) => name === phase)!.plan;
  } finally {
    env.restore();
    fs.rmSync(cache, { recursive: true });
  }
}

test("only calls are rewritten, and no line moves", () => {
  const untouched = '{{/* now "it\'s */}} now {{ .now | print "uuidv4 }}" `tpl` $keys .Values.tpl -}}\n{{- "{{" }}';
  expect(instrumented(untouched, "a")).toBe(untouched);
  expect(instrumented("{{ print\n(randInt 1\n9) now }}", "a").split("\n")).toHaveLength(3);
});

test("each draw stays in its field, whatever comes before it, and what is derived follows its inputs", async () => {
  const template = `{{- define "draw" }}{{ 12 | randAlphaNum }}{{ end }}
{{- $ca := genCA "ca" 30 }}{{ $cert := genSignedCert "web" nil (list .Values.host) 30 $ca }}
{{- if .Values.extra }}
${object("Secret", "extra", 'data: { password: {{ include "draw" . | b64enc }} }')}
{{- end }}
${object(
  "Secret",
  "keys",
  `data:
  password: {{ include "draw" . | b64enc }}
  file: {{ printf "host=%s\\ntoken=%s\\n" .Values.host (include "draw" .) | b64enc }}
  {{ if .Values.extra }}early: {{ randBytes 9 | sha1sum | b64enc }}{{ end }}
  hashed: {{ randBytes 9 | sha256sum | b64enc }}
  id: {{ default uuidv4 .Values.id | b64enc }}
  number: {{ add1 (randInt 1000000 9000000) | toString | b64enc }}
  inValues: {{ tpl .Values.text . | b64enc }}
  login: {{ htpasswd "ada" .Values.host | b64enc }}
  ca: {{ b64enc $ca.Cert }}
  cert: {{ b64enc $cert.Cert }}`,
)}`;
  const [site, text] = [new Site(), "{{ randAlpha 9 }}"];
  const { keys: first } = await site.up(template, { text, host: "one" });
  const { keys, extra } = await site.up(template, { text, host: "one", extra: true });
  expect(keys).toEqual({ ...first, early: expect.any(String) });
  expect(Object.values(first).join()).not.toContain(extra.password);
  const { keys: last } = await site.up(template, { text, host: "two" });
  expect(last).toEqual({
    ...first,
    file: first.file.replace("host=one", "host=two"),
    login: expect.not.stringContaining(first.login),
    cert: expect.any(String),
  });
  const cert = new X509Certificate(last.cert);
  expect([cert.subjectAltName, cert.verify(new X509Certificate(first.ca).publicKey)]).toEqual(["DNS:two", true]);
});

test("two plans of one install have the same id, and mark what they drew or read as secret", async () => {
  const site = new Site();
  site.live.push({
    apiVersion: "v1",
    kind: "Secret",
    metadata: { namespace: "db", name: "db" },
    data: { a: btoa("pw") },
  });
  const template = object(
    "ConfigMap",
    "a",
    'data: { drawn: x{{ randAlpha 9 | sha1sum }}, read: x{{ (lookup "v1" "Secret" "db" "db").data.a | b64dec }}, plain: b }',
  );
  const [one, other] = [await site.plan(template), await site.plan(template)];
  expect(one.record.id).toBe(other.record.id);
  const secret = expect.stringMatching(/^\uE000text:/);
  expect(one.objects[0].data).toEqual({ drawn: secret, read: secret, plain: "b" });
});

test("a chart sees its revision, the cluster, and what its needs will bring", async () => {
  const has = (api: string) => `{{ .Capabilities.APIVersions.Has "${api}" }}`;
  const template = object(
    "ConfigMap",
    "seen",
    `data:
  release: "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"
  apis: "{{ .Capabilities.KubeVersion }} ${["policy/v1/PodDisruptionBudget", "policy/v1beta1", "a.org/v1/A", "b.org/v1"].map(has).join(" ")}"
  site: "{{ dig "data" "name" "none" (lookup "v1" "ConfigMap" "default" "site") }}"
  maps: "{{ len (lookup "v1" "ConfigMap" "default" "").items }}"`,
  );
  const crd = (group: string) => ({
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    metadata: { name: `as.${group}` },
    spec: { group, names: { kind: "A" }, versions: [{ name: "v1", served: true }] },
  });
  const map = (name: string) => ({
    apiVersion: "v1",
    kind: "ConfigMap",
    metadata: { namespace: "default", name: "site" },
    data: { name },
  });
  const site = new Site();
  const up = async () => (await site.up(template, {}, { "crds/b.yaml": JSON.stringify(crd("b.org")) })).seen;
  site.needed = [crd("a.org"), map("planned")];
  const apis = "v1.34.3 true false true true";
  expect(await up()).toEqual({ release: "1 true false", apis, site: "planned", maps: "1" });
  site.needed = [crd("a.org")];
  site.live.push(map("live"));
  expect(await up()).toEqual({ release: "2 false true", apis, site: "live", maps: "1" });
  site.live.shift();
  expect((await site.plan(template)).record.revision).toBe(1);
});

test.each(["ready", "taken-over"] as const)("a release that is %s with no record keeps what it had", async (status) => {
  const template = `{{ $cert := genSelfSignedCert "a" nil nil 9 }}
${object("Secret", "keys", "data: { a: {{ randAlphaNum 9 | b64enc }}, b: {{ uuidv4 | sha1sum | b64enc }}, c: {{ b64enc $cert.Key }} }")}
${object("ConfigMap", "file", 'data: { it: "sql://ada:{{ randAlphaNum 9 }}@{{ .Values.host }}", at: "{{ now | unixEpoch }}" }')}`;
  const earlier = new Site();
  const had = await earlier.up(template, { host: "one" });
  had.file.at = "1234";
  const site = Object.assign(new Site(), {
    status,
    live: earlier.live,
    mounted: status === "ready" ? earlier.mounted : [],
  });
  const { record } = await site.plan(template, { host: "one" });
  expect([record.revision, record.wasMounted]).toEqual(status === "ready" ? [1, true] : [2, undefined]);
  const edited = revealed((await site.plan(template, { host: "two" })).objects);
  expect(edited.at(-1).data.it).toBe(had.file.it.replace("@one", "@two"));
  expect(await site.up(template, { host: "one" })).toEqual(had);
  expect(await site.up(template, { host: "two" })).toMatchObject({
    keys: had.keys,
    file: { it: edited.at(-1).data.it },
  });
});

test("hooks are set apart in Helm's order, tests are left out, and notes are kept", async () => {
  const hook = (kind: string, name: string, events: string, weight = "") =>
    object(kind, `${name}, annotations: { helm.sh/hook: "${events}", helm.sh/hook-weight: "${weight}" }`, "");
  const template = [
    hook("Pod", "a", "pre-install"),
    hook("ServiceAccount", "a", "pre-upgrade, pre-install"),
    hook("Secret", "z", "pre-install", "-5"),
    hook("Secret", "b", "pre-install", "10"),
    hook("Pod", "check", "test"),
  ].join("");
  const { objects, record, secret } = await new Site().plan(
    template,
    {},
    { "templates/NOTES.txt": "Hi {{ .Release.Name }}" },
  );
  const order = hooksFor(record.hooks, "pre-install").map(({ kind, metadata }) => `${kind} ${metadata.name}`);
  expect(order).toEqual(["Secret z", "ServiceAccount a", "Pod a", "Secret b"]);
  expect([objects, record.hooks.length, atob(revealed(secret).data.notes)]).toEqual([[], 4, "Hi app"]);
});

test("a packaged subchart keeps its draws too, and an error shows none", async () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-chart-"));
  const template = object("Secret", "db", "data: { a: {{ randAlphaNum 9 | b64enc }} }");
  fs.mkdirSync(path.join(folder, "charts"));
  fs.writeFileSync(
    path.join(folder, "charts/db-1.0.0.tgz"),
    await chartArchive("db", { "templates/a.yaml": template }),
  );
  const others = Object.fromEntries([...(await chartAt(folder))].map(([file, content]) => [file, String(content)]));
  fs.rmSync(folder, { recursive: true });
  const site = new Site();
  expect(await site.up("", { a: 1 }, others)).toEqual(await site.up("", { a: 2 }, others));
  await expect(site.plan("\n{{ fail (print `key ` (randAlphaNum 9)) }}")).rejects.toThrow(/a\.yaml:2.*key \[secret\]/);
});

test("one of nestor's own charts gets its hooks and its draws once its values are overridden", async () => {
  const template = [
    object("Secret", "key", "data: { a: {{ randAlphaNum 9 | b64enc }} }"),
    object(
      "Pod",
      "check, annotations: { helm.sh/hook: post-install }",
      "spec: { containers: [{ image: {{ .Values.a }} }] }",
    ),
  ].join("");
  const bench = createBench({ layers: ["cert-manager"], charts: { "cert-manager": { a: "check" } } });
  const planned = () => plannedWith(bench, { "templates/a.yaml": template }, "cert-manager");
  const [plan, again] = [await planned(), await planned().finally(bench.remove)];
  expect(JSON.stringify(plan.steps)).toMatch(/nestor\.release\..*"name":"key".*post-hooks\/cert-manager/);
  expect([plan.extraImages, outsidePerimeter(plan.perimeter, ownObjects(plan))]).toEqual([["check"], []]);
  expect(planDigest(again)).toBe(planDigest(plan));
});

test("what can't be read back from a mounted release survives edits around it, and reaches a new webhook", async () => {
  const template = `{{ $ca := genCA "ca" 9 }}{{ $cert := genSignedCert "a" nil (list .Values.name) 9 $ca }}
${object("Secret", "tls", "data: { cert: {{ b64enc $cert.Cert }}, ca: {{ b64enc $ca.Cert }} }")}
${object("ConfigMap", "file", 'data: { it: "host = {{ .Values.host }}\\nkey = {{ uuidv4 | sha1sum }} # {{ .Values.host }}" }')}
{{- if .Values.hook }}
${object("ConfigMap", "webhook", "data: { caBundle: {{ b64enc $ca.Cert }} }")}
{{- end }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: as.a.org }
spec: { conversion: { webhook: { clientConfig: { caBundle: {{ b64enc $ca.Cert }} } } } }`;
  const site = new Site();
  const had = await site.up(template, { name: "a", host: "one" });
  site.record = undefined;
  const bundle = () => atob(site.mounted.find(({ spec }) => spec).spec.conversion.webhook.clientConfig.caBundle);
  for (const host of ["two", "three"]) {
    const { tls, file, webhook } = await site.up(template, { name: "a", host, hook: true });
    expect([tls, file.it]).toEqual([had.tls, had.file.it.replaceAll("one", host)]);
    expect([bundle(), atob(webhook.caBundle)]).toEqual([had.tls.ca, had.tls.ca]);
  }
  const { tls } = await site.up(template, { name: "b", host: "one" });
  expect([new X509Certificate(tls.cert).verify(new X509Certificate(tls.ca).publicKey), bundle()]).toEqual([
    true,
    tls.ca,
  ]);
});

test("a draw outlives the revert of the upgrade that made it, and a retirement, which an install follows", async () => {
  const site = new Site();
  const template = `{{ if .Values.db }}\n${object("Secret", "db", "data: { a: {{ randAlphaNum 9 | b64enc }} }")}{{ end }}`;
  const { secret: held } = await site.plan(template);
  await site.up(template);
  const had = await site.up(template, { db: true });
  const { secret: applied } = await site.plan(template, { db: true });
  Object.assign(site, { record: revealed(withLaterDraws(held, applied)).data, live: [NAMESPACE], mounted: [] });
  expect(await site.up(template, { db: true })).toEqual(had);
  site.status = "retired";
  expect((await site.plan(template, { db: true })).record.revision).toBe(1);
});

test("a chart's copy of a CRD of nestor's own is passed over, and its manifests' Secret comes before its hooks", async () => {
  const crd =
    "{ apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: { name: issuers.cert-manager.io } }";
  const bench = createBench({
    layers: ["cert-manager"],
    addons: [{ name: "app", chart: "app", manifests: "key.yaml" }],
  });
  const files = {
    "app/Chart.yaml": "{ apiVersion: v2, name: app, version: 1.0.0 }",
    "app/crds/a.yaml": crd,
    "app/templates/a.yaml": object("Pod", "migrate, annotations: { helm.sh/hook: pre-install }", ""),
    "key.yaml": object("Secret", "given", ""),
  };
  for (const [file, text] of Object.entries(files)) writeAtomically(path.join(bench.root, file), text);
  const steps = JSON.stringify((await plannedWith(bench, { "crds/a.yaml": crd }, "app").finally(bench.remove)).steps);
  expect(steps).toMatch(/"name":"given".*pre-hooks/);
  expect(steps).not.toContain("issuers");
});
