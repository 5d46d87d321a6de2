/**
 * A program with a generated Secret. While the project has a file `earlier-classes`, it declares local-path as a release
 * did whose classes deleted their volumes. With `noNodes`, it leaves out all that needs one.
 */
export function earlierClassProgram({ noNodes = false } = {}): string {
  return `
import fs from "node:fs";
import { mountStack } from "./components/base/mount";
import { builtInPhase } from "./components/catalogue";
import { generatedSecret } from "./model/phase/placeholders";

const gate = { checks: [], timeoutSeconds: 1 };
const phase = (name, objects) => ({ name, plan: () => ({ perimeter: {}, steps: [{ kind: "objects", objects }], gate }) });
const metadata = { namespace: "default", name: "login" };
const login = { apiVersion: "v1", kind: "Secret", metadata, stringData: { password: generatedSecret("login") } };
const isEarlier = fs.existsSync(__dirname + "/earlier-classes");
const isClass = ({ kind }) => kind === "StorageClass";
const storage = {
  name: "storage-simple",
  plan(topology) {
    const plan = builtInPhase("storage-simple").plan(topology);
    const [first, ...rest] = plan.steps;
    const objects = first.objects.map((it) => (isEarlier && isClass(it) ? { ...it, reclaimPolicy: "Delete" } : it));
    if (${noNodes}) return phase("", objects.filter(isClass)).plan();
    return { ...plan, steps: [{ ...first, objects }, ...rest] };
  },
};
export = mountStack({ phases: [...(${noNodes} ? [phase("bootstrap", [])] : []), storage, phase("login", [login])] });
`;
}
