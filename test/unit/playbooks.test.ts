import fs from "node:fs";
import path from "node:path";
import { parse } from "yaml";
import { INSTALLING, missedHosts } from "../../adapters/ansible/run";
import { packageRoot } from "../../adapters/system/project";
import { refuseOtherInventory } from "../../model/hosts/inventory";

function filesUnder(folder: string, pattern: RegExp) {
  return fs
    .readdirSync(path.join(packageRoot, folder), { recursive: true, encoding: "utf8" })
    .filter((file) => pattern.test(file))
    .map((file) => path.join(folder, file));
}

const read = (file: string) => fs.readFileSync(path.join(packageRoot, file), "utf8");
const YAML_FILES = filesUnder("artifacts", /\.ya?ml$/);

function isGuarded(play: Record<string, any>) {
  const [first] = play.roles ?? [];
  const alwaysRuns = first === "guard" || (first?.role === "guard" && first.when === undefined);
  return alwaysRuns && play.gather_facts === false && play.pre_tasks === undefined;
}

describe("every play starts with the guard", () => {
  const playbooks = YAML_FILES.filter(
    (file) => /^(- | {2})hosts:/m.test(read(file)) && Array.isArray(parse(read(file))),
  );

  test.each(playbooks)("%s", (file) => {
    expect(parse(read(file)).filter((play: object) => !isGuarded(play))).toEqual([]);
  });

  test("and one that does not is found", () => {
    expect(playbooks).toEqual(expect.arrayContaining(filesUnder("artifacts/ansible/playbooks", /\.ya?ml$/)));
    const plays = [
      { roles: ["host", "guard"] },
      { roles: ["guard"], pre_tasks: [] },
      { roles: [{ role: "guard", when: "x" }] },
      {},
    ];
    expect(plays.filter((play) => isGuarded({ gather_facts: false, ...play }))).toEqual([]);
  });
});

describe("kubectl always names its target", () => {
  test("in TypeScript, where only its adapter starts it", () => {
    const starts =
      /\b(attempt|run|execa|spawn\w*|exec\w*)\(\s*(toolPath\()?["'`]kubectl\b|(OnNode|sudo)\b[^;]*\[\s*"kubectl",(?![^\]]*--kubeconfig)/;
    expect(
      ['run("kubectl", args)', 'attempt(toolPath("kubectl"), x)', 'runOnNode(s, n, ["kubectl", "get"])'].filter(
        (code) => !starts.test(code),
      ),
    ).toEqual([]);
    const sources = ["adapters", "cli", "components", "model", "artifacts"].flatMap((folder) =>
      filesUnder(folder, /\.ts$/),
    );
    // `kubectl kustomize` has no target.
    const text = (file: string) => read(file).replace('toolPath("kubectl"), ["kustomize",', "");
    expect(sources.filter((file) => starts.test(text(file)))).toEqual(["adapters/kube/kubectl.ts"]);
  });

  test("in playbooks, modules and scripts", () => {
    const call =
      /(^\s*|[|;&(]\s*|(cmd|command|shell|raw): ["']?|argv: \[|(run|attempt|output)\((module, )?")kubectl(?![\w:.-])|NESTOR_KUBECTL/m;
    const untargeted = (text: string) => call.test(text) && !text.includes("--kubeconfig");
    expect(
      ["kubectl get pods", "  command: kubectl get", "argv: [kubectl, get]", 'run(module, "kubectl", "get")'].filter(
        (code) => !untargeted(code),
      ),
    ).toEqual([]);
    // A script is judged line by line. In YAML, the arguments of a call may span lines.
    const scripts = filesUnder("artifacts", /\.(sh|py)$/).filter((file) => read(file).split("\n").some(untargeted));
    const tasks = YAML_FILES.filter((file) =>
      read(file)
        .split(/^\s*- name:.*$/m)
        .some(untargeted),
    );
    expect([...scripts, ...tasks]).toEqual([]);
  });
});

test.each(["-i", "-ihosts", "-vvi", "-Ci", "--inventory", "--inventory=x", "--inventory-file", "--inv"])(
  "%s is refused",
  (flag) => expect(() => refuseOtherInventory(["site.yaml", flag, "x"])).toThrow(/another inventory/),
);

test("a playbook that reads the supply is given it", () => {
  const readers = filesUnder("artifacts/ansible/playbooks", /\.yaml$/).filter((file) =>
    /\{\{ supply\./.test(read(file)),
  );
  expect(readers.length).toBeGreaterThan(1);
  expect(readers.filter((file) => !INSTALLING.test(path.basename(file)))).toEqual([]);
});

test("other arguments pass", () => {
  const args = ["--limit", "node1", "-linfra1", "-tinit", "--check", "-e", "id=1", "-vvv", "--list-hosts"];
  expect(() => refuseOtherInventory(args)).not.toThrow();
});

test("a limit may leave a play out, but not every play, nor a node that it names", () => {
  const report = { limited: true, emptyPlays: ["Workers"], failures: [], changes: { cp1: 0 } };
  expect(missedHosts(report)).toBeUndefined();
  expect(missedHosts({ ...report, limited: false })).toMatch(/"Workers" matched no host/);
  expect(missedHosts({ ...report, changes: {} })).toMatch(/matched no host/);
  expect(missedHosts(report, ["cp1", "node1"])).toBe("no play ran on node1");
});
