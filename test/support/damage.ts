// Damage that an operator does by hand to the example sandbox, and the phases that must own up to it.
import { REGISTRY } from "../../model/phase/recipes";
import type { Bench } from "./mounted";

type Damage = [what: string, phases: string[], inflict: (bench: Bench) => Promise<unknown>];

const run = (command: string) => (bench: Bench) => bench.kubectl(...command.split(" "));

/** No phase has a pod there, so what happens to it is no fault of theirs. */
export const SPARE_NODE = "node2";

export const DAMAGE: Damage[] = [
  ["a deleted Deployment", ["portal"], run("delete deployment portal -n portal")],
  [
    "a Deployment scaled to 0",
    ["storage-simple"],
    run("scale deployment local-path-provisioner -n local-path-storage --replicas=0"),
  ],
  ["a deleted NodePort Service", ["portal"], run("delete service portal-nodeport -n portal")],
  [
    "a class that is no longer the default",
    ["storage-simple"],
    run("annotate --overwrite storageclass local-path storageclass.kubernetes.io/is-default-class=false"),
  ],
  ["deleted network policies", ["registry"], run("delete networkpolicy --all -n registry")],
  ["a changed image", ["portal"], run("set image deployment/portal *=example.invalid/other:1 -n portal")],
  [
    "an edited ConfigMap",
    ["storage-simple"],
    run('patch configmap local-path-config -n local-path-storage -p {"data":{"setup":"false"}}'),
  ],
  ["a deleted namespace", ["portal"], run("delete namespace portal")],
  ["a deleted Node", ["bootstrap"], run(`delete node ${SPARE_NODE}`)],
  ["a file deleted on a node", ["registry"], (bench) => bench.onNode("node1", "rm", REGISTRY.hostsFile)],
  // The registry's gate asks every node, so it is unconfirmed, which starts no repair.
  ["a stopped machine", ["machines", "bootstrap"], (bench) => bench.stopMachine(SPARE_NODE)],
];

export const repairsOf = (phases: string[]) => Object.fromEntries(phases.map((phase) => [phase, "repair"]));

/** A taint, unlike a cordon, is not something that `up` would lift. */
export async function keepSpareNodeEmpty(bench: Bench) {
  await bench.kubectl("taint", "node", SPARE_NODE, "spare=true:NoSchedule", "--overwrite");
  const onIt = [`--field-selector=spec.nodeName=${SPARE_NODE}`, "--selector=k8s-app!=kube-proxy"];
  await bench.kubectl("delete", "pods", "--all-namespaces", ...onIt, "--grace-period=1");
}
