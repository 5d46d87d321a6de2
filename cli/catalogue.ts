import type { CommandSpec } from "./command";

export const GROUPS: Readonly<Record<string, string>> = {
  stack: "Create, list, check and bind stacks",
  node: "Work on one node",
  audit: "Run read-only checks",
  artifact: "Derived files, run figures and the offline bundle",
  test: "Run proofs on a live bench",
  etcd: "Back up and restore etcd",
  certs: "Look after the control plane's certificates",
};

export const COMMANDS: readonly CommandSpec[] = [
  {
    name: "preview",
    summary: "Show what is wanted, what is real and what `up` would do",
    stack: "reads",
    json: true,
    options: {
      "--detailed-exitcode": "exit 3 if anything is pending",
      "--out <file>": "save the plan, for `up --plan`",
    },
    examples: ["nestor preview -s banc", "nestor preview -s dirqual --detailed-exitcode"],
  },
  {
    name: "up",
    summary: "Mount, update or repair every phase",
    stack: "changes",
    json: true,
    options: { "--plan <file>": "apply a saved plan, unless anything has changed since" },
    examples: ["nestor up -s sandbox", "nestor up -s dirqual --plan reviewed.json"],
  },
  {
    name: "next",
    summary: "Mount, update or repair the first phase that needs it",
    stack: "changes",
    json: true,
    examples: ["nestor next -s banc"],
  },
  {
    name: "rollback",
    arguments: "<phase>",
    summary: "Take one phase off a disposable bench, with its data",
    stack: "changes",
    json: true,
    options: {
      "--cascade": "first remove the phases that need it",
      "--dry-run": "only show what would be removed",
    },
    examples: ["nestor rollback registry -s sandbox", "nestor rollback storage-simple --cascade --dry-run"],
  },
  {
    name: "destroy",
    summary: "Delete a disposable bench's machines, then its state",
    stack: "changes",
    examples: ["nestor destroy -s sandbox"],
  },
  {
    name: "kubectl",
    arguments: "[args...]",
    summary: "Run kubectl on this stack's cluster, and no other",
    stack: "changes",
    passThrough: true,
    examples: ["nestor kubectl -s sandbox get nodes", "nestor -s sandbox kubectl top nodes"],
  },
  {
    name: "doctor",
    summary: "Check this machine's tools and every node, changing nothing",
    stack: "reads",
    json: true,
    examples: ["nestor doctor", "nestor doctor -s dirqual"],
  },
  {
    name: "stack adopt",
    summary: "Bind the stack to a kubeadm cluster that already runs",
    stack: "changes",
    options: { "--take-over <phases>": "also hand over what exists of these phases (comma-separated)" },
    examples: ["nestor stack adopt -s dirqual", "nestor stack adopt -s dirqual --take-over metrics-server"],
  },
  {
    name: "stack unlock",
    summary: "Show who holds the stack's lock, and release it if that run is dead",
    stack: "changes",
    examples: ["nestor stack unlock -s banc"],
  },
  {
    name: "test roundtrip",
    arguments: "<phase>",
    summary: "Mount a phase, roll it back, prove the cluster clean, and mount it again",
    stack: "changes",
    options: { "--cascade": "also take off, and put back, the phases that need it" },
    examples: ["nestor test roundtrip registry -s sandbox"],
  },
];
