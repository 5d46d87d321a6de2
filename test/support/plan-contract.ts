// Makes the edits in seeded rounds, and holds each plan against what `up` then does to the API server and the pods.
import fs from "node:fs";
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { sha256 } from "../../model/common/digest";
import { soon } from "./day-two";
import { CHART, EDITS, NAMESPACE } from "./plan-edits";
import { exits, succeeds, type Project } from "./project";

export interface Site {
  project(): Project;
  kubectl(): Promise<Kubectl>;
  topology(keys: object, round: number): string;
  /** Plays the controllers until `work` has ended. Without it, pods run. */
  during?<T>(work: Promise<T>): Promise<T>;
  /** More to expect of the last round's plan. */
  inspect?(phases: any[]): void;
}

const SEED = process.env.NESTOR_TEST_SEED ?? "1";
const ROUNDS = [1, 2];
const WORKLOADS = ["deployment.apps", "statefulset.apps", "daemonset.apps", "job.batch"];
const KINDS = [
  ...[...WORKLOADS, "configmap", "secret", "service", "storageclass.storage.k8s.io"],
  ...["role.rbac.authorization.k8s.io", "rolebinding.rbac.authorization.k8s.io", "horizontalpodautoscaler.autoscaling"],
];
/** What the server and the engine write for themselves. */
const NOISE =
  /^(status|metadata\.(uid|resourceVersion|generation|creationTimestamp))|kubernetes\.io\/revision|template\.generation|nestor\/revisions|controller-uid/;

/** The test's own reading of an object, as `path: value`. */
function flatten(value: any, at = "", into: Record<string, unknown> = {}) {
  if (Array.isArray(value) && typeof value[0] === "object") {
    into[`${at} order`] = value.map(({ name }, index) => name ?? String(index));
    value.forEach(({ name, ...rest }, index) => flatten(rest, `${at}[${name ?? index}]`, into));
  } else if (typeof value === "object" && !Array.isArray(value)) {
    for (const [key, child] of Object.entries(value ?? {}))
      flatten(child, /[./]/.test(key) ? `${at}["${key}"]` : at ? `${at}.${key}` : key, into);
  } else if (!NOISE.test(at)) into[at] = value;
  return into;
}

function changesBetween(before: any, after: any) {
  const [old, now] = [flatten(before), flatten(after)] as any[];
  return Object.keys({ ...old, ...now }).flatMap((key) => {
    const [from = null, to = null] = [old[key], now[key]];
    if (isDeepStrictEqual(from, to) || NOISE.test(key)) return [];
    if (!key.endsWith(" order")) return { path: key, from, to };
    const isShuffled = from && to && isDeepStrictEqual(from.toSorted(), to.toSorted());
    return isShuffled ? { path: key.replace(" order", ""), from, to } : [];
  });
}

export function planContract(site: Site) {
  let drawn = 0;
  const word = () => `w${sha256(`${SEED} ${drawn++}`).slice(0, 7)}`;
  const secrets: string[] = [];
  const secret = () => secrets[secrets.push(`planted-${word()}-${word()}`) - 1]!;
  const edits = Object.entries(EDITS)
    .sort(([one], [other]) => (sha256(SEED + one) < sha256(SEED + other) ? -1 : 1))
    .map(([name, make], index) => ({ name, round: 1 + (index % ROUNDS.length), ...make(name, { word, secret }) }));
  const chart = { name: "chart", restarts: true } as (typeof edits)[number];
  const during = site.during ?? (<T>(work: Promise<T>) => work);
  const outputs: string[] = [];
  const heard = async (code: number, command: ReturnType<Project["nestor"]>) => {
    const result = await during(exits(code, command));
    outputs.push(result.all!);
    return result;
  };
  const nestor = (code: number, ...args: string[]) => heard(code, site.project().nestor([...args, "-s", "lab"]));

  function declare(round: number) {
    const { write } = site.project();
    const objects = edits.flatMap(({ objects }) => objects);
    write("topologies/edits.yaml", objects.map((object) => JSON.stringify(object)).join("\n---\n"));
    for (const [file, text] of Object.entries(CHART)) write(`topologies/chart/${file}`, text);
    write("topologies/password", secret());
    const own = { chart: "chart", values: { greeting: word() }, secret_files: { password: "password" } };
    const addons = [{ name: NAMESPACE, manifests: "edits.yaml", timeout: "180s", ...own }];
    write("topologies/lab.yaml", site.topology({ addons }, round));
  }

  /** Once nothing is rolling out. */
  const look = () =>
    during(
      soon(async () => {
        const client = await site.kubectl();
        const objects = await client.list<any>(KINDS, { namespace: NAMESPACE, selector: `nestor/phase=${NAMESPACE}` });
        const pods = await client.list<any>("pod", { namespace: NAMESPACE });
        for (const { kind, metadata, spec, status } of objects.filter(({ spec }) => spec?.template)) {
          const count = spec.replicas ?? 1;
          const own = pods.filter((pod) => pod.metadata.labels.app === metadata.name);
          if (!site.during) expect(own).toHaveLength(count);
          if (kind === "Job") continue;
          const { observedGeneration, updatedReplicas, updatedNumberScheduled, availableReplicas, numberReady } =
            status;
          const rollout = [
            observedGeneration,
            updatedReplicas ?? updatedNumberScheduled,
            availableReplicas ?? numberReady,
          ];
          expect([metadata.name, ...rollout]).toEqual([metadata.name, metadata.generation, count, count]);
          if (metadata.name === "autoscaled") expect(count).toBe(2);
        }
        return { objects, pods };
      }, 180),
    );
  type Look = Awaited<ReturnType<typeof look>>;

  /** With no pods, by what would make a controller replace them. */
  function hasRestarted(name: string, before: Look, after: Look) {
    const marks = ({ objects, pods }: Look) =>
      site.during
        ? objects
            .filter(({ metadata, spec }) => metadata.name === name && spec?.template)
            .map(({ metadata, spec }) => metadata.uid + JSON.stringify(spec.template))
        : pods.filter(({ metadata }) => metadata.labels.app === name).map(({ metadata }) => metadata.uid);
    return marks(before).length > 0 && !marks(before).some((mark) => marks(after).includes(mark));
  }

  const holdsSecret = (value: unknown) =>
    secrets.some((one) => [one, btoa(one)].some((form) => JSON.stringify(value).includes(form)));
  const masked = (value: unknown) => (holdsSecret(value) ? "(secret)" : value);

  /** What happened to the objects of one name, in the shape of a plan. */
  function observed(name: string, before: Look, after: Look, planned: any[]) {
    const kinds = new Set([...before.objects, ...after.objects].map(({ kind }) => kind));
    return [...kinds].sort().flatMap((kind) => {
      const [old, now] = [before, after].map(({ objects }) =>
        objects.find((object) => object.kind === kind && object.metadata.name === name),
      );
      if (!now) return old ? { action: "delete", kind, fields: [] } : [];
      const action = !old ? "create" : old.metadata.uid === now.metadata.uid ? "update" : "replace";
      // The server adds its defaults to a new object, which a plan does not foretell.
      const listed = planned.find((entry) => entry.kind === kind)?.fields.map(({ path }: any) => path) ?? [];
      const fields = changesBetween(old ?? {}, now)
        .filter(({ path }) => old || listed.includes(path) || path.startsWith("data."))
        .map(({ path, from, to }) => ({ path, from: masked(from), to: masked(to) }))
        .sort((one, other) => (one.path < other.path ? -1 : 1));
      return action === "update" && fields.length === 0 ? [] : { action, kind, fields };
    });
  }

  test("the first mount is summed up, and marks no pod template", async () => {
    declare(0);
    const { all } = await nestor(0, "up", "--yes");
    expect(all).not.toContain("create deployment");
    if (site.during) {
      const scale = "/apis/apps/v1/namespaces/edits/deployments/autoscaled/scale";
      const query = { fieldManager: "kube-controller-manager" };
      const headers = { "Content-Type": "application/merge-patch+json" };
      await (await site.kubectl()).request(scale, { method: "PATCH", query, headers, body: { spec: { replicas: 2 } } });
    }
    expect(JSON.stringify((await look()).objects)).not.toMatch(/nestor\/(reads|revisions)/);
  });

  describe.each(ROUNDS)(`round %d of the seed ${SEED}`, (round) => {
    const own = [...edits.filter((edit) => edit.round === round), chart];
    let before: Look, after: Look, phases: any[], diff: any[], printed: string, markdown: string;

    test("is previewed and applied", async () => {
      const client = await site.kubectl();
      for (const args of own.flatMap(({ byHand = [] }) => byHand)) await client.run([...args, "-n", NAMESPACE]);
      for (const edit of own) edit.declare?.(edit.objects);
      declare(round);
      before = await look();
      const saved = path.join(site.project().home, "plan.json");
      ({ phases } = JSON.parse((await nestor(3, "preview", "--json", "--detailed-exitcode", "--out", saved)).stdout));
      ({ diff } = phases.find(({ name }) => name === NAMESPACE));
      outputs.push(fs.readFileSync(saved, "utf8"));
      if (round === 1) {
        markdown = (await nestor(0, "preview", "--format", "markdown")).stdout;
        await heard(0, site.project().pulumi(["preview", "--diff", "--stack", "lab"]));
      }
      expect((await look()).objects.flatMap((it, at) => changesBetween(before.objects[at], it))).toEqual([]);
      const up = await nestor(0, "up", "--yes", "--json", ...(round === 1 ? [] : ["--plan", saved]));
      printed = up.stderr;
      after = await look();
      expect(JSON.parse(up.stdout).phases.find(({ name }: any) => name === NAMESPACE).diff).toEqual(diff);
    });

    test.each(own.map((edit) => [edit.name, edit] as const))("%s does what its plan said", (name, edit) => {
      const entries = diff.filter((entry) => entry.name === name);
      const planned = entries.filter(({ action }) => action !== "keep");
      expect(planned).not.toEqual([]);
      expect(
        planned.map(({ action, kind, fields }) => ({
          action,
          kind,
          fields: fields.map(({ by, ...field }: any) => field).sort((a: any, b: any) => (a.path < b.path ? -1 : 1)),
        })),
      ).toEqual(observed(name, before, after, planned));
      const restarts = edit.restarts ?? false;
      expect([planned.some((entry) => entry.restarts), hasRestarted(name, before, after)]).toEqual([
        restarts,
        restarts,
      ]);
      const kept = entries.flatMap(({ action, fields }) => (action === "keep" ? fields : []));
      expect(kept.map(({ path }) => path).sort()).toEqual(edit.keeps ?? []);
      const authors = planned.flatMap(({ fields }) => fields.flatMap(({ by }: any) => by ?? []));
      expect(authors).toEqual(edit.author ? expect.arrayContaining([expect.stringContaining(edit.author)]) : []);
      for (const { path } of planned.flatMap(({ fields }) => fields))
        for (const text of round === 1 ? [printed, markdown] : [printed]) expect(text).toContain(`${path}:`);
    });

    test("touches nothing else, and reads as no outage", () => {
      const others = edits.filter((edit) => edit.round !== round).map(({ name }) => name);
      expect(diff.filter(({ name, action }) => others.includes(name) && action !== "keep")).toEqual([]);
      expect(others.flatMap((name) => observed(name, before, after, []))).toEqual([]);
      expect(others.filter((name) => hasRestarted(name, before, after))).toEqual([]);
      const findings = phases.flatMap((phase) => phase.findings);
      expect(findings.filter((finding) => !finding.includes("deleted-by-hand"))).toEqual([]);
      if (round === ROUNDS.at(-1)) site.inspect?.(phases);
    });
  });

  test("nothing is left to do, and what was added by hand is still shown", async () => {
    const { stdout } = await nestor(0, "preview", "--detailed-exitcode");
    expect(stdout).toMatch(/keep deployment edits\/hotfix\n.*env\[HOTFIX\]\.value: "1" \(set by kubectl-set at 20/);
  });

  test("no output holds a secret", async () => {
    const folder = path.join(site.project().root, ".nestor/stacks/lab");
    const logs = fs.readdirSync(path.join(folder, "logs")).map((log) => path.join("logs", log));
    outputs.push(...[...logs, "history.jsonl"].map((file) => fs.readFileSync(path.join(folder, file), "utf8")));
    outputs.push((await succeeds(site.project().nestor(["history", "-s", "lab"]))).all!);
    if (process.env.NESTOR_TEST_OUTPUTS) fs.writeFileSync(process.env.NESTOR_TEST_OUTPUTS, outputs.join("\n"));
    expect(outputs.join("\n").split("\n").filter(holdsSecret)).toEqual([]);
    expect(outputs.join()).toContain("(secret) → (secret)");
  });
}
