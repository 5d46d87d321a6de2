// The source cache, against a chart repository on loopback. Every other host is out of reach, as on an offline site.
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type net from "node:net";
import path from "node:path";
import { updateRecord } from "../../adapters/stack/identity-record";
import { plansOf } from "../../components/catalogue";
import { sha256 } from "../../model/common/digest";
import { phaseOfUrn } from "../../model/engine/state";
import { ownObjects } from "../../model/phase/plan-contents";
import { sourceOf } from "../../model/upstream/sources";
import { chartArchive, emptySourceCache } from "../support/charts";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";

const { version, files } = sourceOf("cert-manager");
const [[ARCHIVE, UPSTREAM]] = Object.entries(files) as [[string, string]];
const IN_SOURCES = `sources/cert-manager-${version}/${ARCHIVE}`;

const DEPLOYMENTS = `{{- range list "" "-cainjector" "-webhook" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: "{{ $.Values.prefix }}{{ . }}"}
spec:
  template:
    metadata: {labels: {app.kubernetes.io/name: "{{ trimPrefix "-" . | default "cert-manager" }}"}}
    spec: {containers: [{name: main, image: "{{ $.Values.image }}", ports: [{containerPort: 10250}, {containerPort: 9402}]}]}
{{- end }}`;

const chartOf = (image: string) =>
  chartArchive("cert-manager", {
    "templates/deployments.yaml": DEPLOYMENTS,
    "values.yaml": `{prefix: cert-manager, image: "${image}", crds: {}, global: {}, startupapicheck: {}, resources: {}, webhook: {}, cainjector: {}}`,
  });

const withValues = (values: object) => topologyText({ layers: ["cert-manager"], charts: { "cert-manager": values } });

let project: Project;
let genuine: Buffer;
let served: Buffer | undefined;
let requests: number;
const caches: string[] = [];
let bundles = 0;

const repository = http.createServer((_, response) => {
  requests += 1;
  response.writeHead(served ? 200 : 503).end(served);
});

/** A machine with a cache of its own. */
function machine() {
  const env = { XDG_CACHE_HOME: emptySourceCache() };
  caches.push(env.XDG_CACHE_HOME);
  const artifact = (...args: string[]) => project.nestor(["artifact", ...args, "--json"], { env });
  return {
    artifact,
    cached: path.join(env.XDG_CACHE_HOME, "nestor", IN_SOURCES),
    pulumi: (...args: string[]) => project.pulumi(args, { env }),
    bundle: (stack = "plain") => artifact("bundle", `bundles/${++bundles}`, "-s", stack),
  };
}

const lastBundle = () => path.join(project.root, "bundles", String(bundles));

beforeAll(async () => {
  genuine = await chartOf("quay.io/jetstack/cert-manager-controller:v1.20.2");
  await once(repository.listen(0, "127.0.0.1"), "listening");
  project = createProject({
    topologies: {
      plain: topologyText({ layers: ["cert-manager"] }),
      mounted: topologyText({ layers: ["cert-manager"] }),
      overridden: withValues({ image: "example.org/mine:1" }),
      mistaken: withValues({ prefix: "other", imag: "example.org/mine:1" }),
    },
  });
  const loopback = `http://127.0.0.1:${(repository.address() as net.AddressInfo).port}`;
  project.write(
    "components/phases/cert-manager/index.ts",
    project.read("components/phases/cert-manager/index.ts").replace(new URL(UPSTREAM).origin, loopback),
  );
});

beforeEach(() => {
  [served, requests] = [genuine, 0];
});

afterAll(() => {
  repository.close();
  project.remove();
  for (const cache of caches) fs.rmSync(cache, { recursive: true });
});

test("a chart is fetched once", async () => {
  const { bundle } = machine();
  await succeeds(bundle());
  served = await chartOf("example.org/other:1");
  const { sources, images } = JSON.parse((await succeeds(bundle())).stdout);
  expect(requests).toBe(1);
  expect(sources).toEqual([{ id: "cert-manager", version, sha256: { [ARCHIVE]: sha256(genuine) } }]);
  expect(images).toContainEqual(expect.stringMatching(/cert-manager-controller:v1.20.2@sha256:/));
});

test("a new machine is held to the chart that the stack has mounted, and the refusal's remedy works", async () => {
  const sources = { [`cert-manager-${version}/${ARCHIVE}`]: sha256(genuine) };
  await updateRecord(project.stack("mounted"), (record) => ({ ...record, sources }));
  served = await chartOf("example.org/other:1");
  const { bundle, artifact } = machine();
  const refusal = `has SHA-256 ${sha256(served)}, and mounted has mounted ${sha256(genuine)}`;
  expect((await exits(1, bundle("mounted"))).stderr).toContain(refusal);
  expect(fs.existsSync(lastBundle())).toBe(false);
  const { stderr } = await exits(1, artifact("check-sources", "-s", "mounted"));

  served = genuine;
  fs.rmSync(/Delete (\S+) to get it again/.exec(stderr)![1]!, { recursive: true });
  await succeeds(bundle("mounted"));
});

test.each([0, 40])("a chart, its digest and its render are made again when cut to %d bytes", async (length) => {
  const { bundle, cached } = machine();
  const whole = JSON.parse((await succeeds(bundle())).stdout);
  const cache = cached.slice(0, -IN_SOURCES.length);
  const digest = `${cache}${IN_SOURCES.replace("sources", "source-digests")}.sha256`;
  const renders = fs.readdirSync(`${cache}renders`).map((name) => `${cache}renders/${name}`);
  expect(renders).toHaveLength(1);
  for (const file of [cached, digest, ...renders]) fs.truncateSync(file, length);
  expect(JSON.parse((await succeeds(bundle())).stdout)).toMatchObject({ sources: whole.sources, images: whole.images });
  expect([fs.readFileSync(cached), fs.readFileSync(digest, "utf8")]).toEqual([genuine, `${sha256(genuine)}\n`]);
});

test("a proxy's page is not taken for the chart, nor recorded", async () => {
  const { bundle } = machine();
  served = Buffer.from("<html>Log in first</html>");
  expect((await exits(1, bundle())).stderr).toContain("answered with something else than that file");
  served = genuine;
  await succeeds(bundle());
});

test("a topology's values are laid over ours", async () => {
  const { images } = JSON.parse((await succeeds(machine().bundle("overridden"))).stdout);
  expect(images.filter((image: string) => /mine|cert-manager/.test(image))).toEqual(["example.org/mine:1"]);
});

test("check-sources names a value that the chart ignores, and a name that it no longer produces", async () => {
  const { artifact } = machine();
  await succeeds(artifact("check-sources", "-s", "plain"));
  const { checks } = JSON.parse((await exits(1, artifact("check-sources", "-s", "mistaken"))).stdout);
  expect(checks.filter(({ status }: any) => status !== "ok").map(({ id, detail }: any) => [id, detail])).toEqual([
    ["source/cert-manager/values", "the chart does not read imag"],
    ["cert-manager/gate", expect.stringMatching(/nothing produces .*cert-manager-webhook/)],
  ]);
});

test("a bundle carries the sources to a site with no network, unless it is damaged on the way", async () => {
  await succeeds(machine().bundle());
  served = undefined;
  const site = machine();
  const carried = path.join(lastBundle(), IN_SOURCES);
  fs.appendFileSync(carried, "damage");
  expect((await exits(1, site.artifact("unbundle", lastBundle()))).stderr).toContain(`${ARCHIVE} is damaged`);
  expect(fs.existsSync(site.cached)).toBe(false);

  fs.writeFileSync(carried, genuine);
  await succeeds(site.artifact("unbundle", lastBundle()));
  await succeeds(site.artifact("check-sources", "-s", "plain"));
  expect(requests).toBe(1);
  expect((await exits(1, site.artifact("bundle", lastBundle(), "-s", "plain"))).stderr).toContain("it is not empty");
});

describe("bare pulumi with no network and an empty cache", () => {
  beforeEach(() => void (served = undefined));

  test.each(["banc", "dirqual"])("previews %s: seals, our objects, and the sources that it lacks", async (stack) => {
    const { pulumi } = machine();
    await succeeds(pulumi("stack", "init", stack));
    const { steps, diagnostics } = JSON.parse((await succeeds(pulumi("preview", "--stack", stack, "--json"))).stdout);
    const plans = plansOf(project.stack(stack).topology);
    expect(plans.size).toBeGreaterThan(12);
    for (const [phase, plan] of plans) {
      const isOfPhase = ({ urn = "" }) => phaseOfUrn(urn) === phase;
      const listed = steps.filter(isOfPhase).map(({ urn }: any) => urn.split("::").at(-1));
      const objects = ownObjects(plan).map(({ metadata }) =>
        [metadata.namespace ?? [], metadata.name].flat().join("/"),
      );
      expect(listed).toEqual(expect.arrayContaining([`${phase}/seal`, ...objects]));

      const said = diagnostics.filter(isOfPhase).map(({ message }: any) => message);
      const named = /could not expand ([^:]+):/.exec(said.join())?.[1]?.split(", ") ?? [];
      expect(new Set(named)).toEqual(
        new Set(plan.steps.flatMap((step) => (step.kind === "source" ? step.source : []))),
      );
    }
  });

  test("stops `up` before its first change, and names what is missing", async () => {
    const { pulumi } = machine();
    await succeeds(pulumi("stack", "init", "plain"));
    const { failed, all } = await pulumi("up", "--stack", "plain", "--yes", "--skip-preview");
    expect(failed).toBe(true);
    expect(all).toMatch(/Nothing was changed, because:\s+cert-manager: could not expand cert-manager/);
    expect(project.read(".nestor/state/.pulumi/stacks/nestor/plain.json")).not.toContain("nestor:phase:");
    expect(fs.existsSync(project.stack("plain").folder)).toBe(false);
  });
});
