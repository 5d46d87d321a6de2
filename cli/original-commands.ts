// What the original's command lines have become, for those that nestor does not take as they are.
import path from "node:path";

const UP = "`nestor up`, which creates a bench's machines and mounts every phase. `nestor next` mounts one";
const COMMANDS: Readonly<Record<string, string>> = {
  provision: "`nestor next`, which creates a bench's machines first, or `nestor up`",
  install: UP,
  "bootstrap-seq": UP,
  down: "`nestor destroy`",
  remove: "`nestor rollback PHASE --cascade`",
  validate: "`nestor stack validate`",
  env: "`nestor kubectl`, or the context that bears the stack's name in ~/.kube/config",
};

const PHASE = "the phase as an argument, with `--cascade`";
const KUBECONFIG = "`--kubeconfig FILE`, with a copy of a control node's admin.conf";
const NAMES = "the names of the scenarios that you want. With none, they are listed";
/** By flag, or by command and flag. */
const FLAGS: Readonly<Record<string, string>> = {
  "--target": "`layers` in the topology",
  "--history": "the stack's own history, which `nestor history` shows",
  "--no-input": "nothing: off a terminal no question is asked, and `--yes` confirms",
  "--engine": "nothing: Pulumi is the one engine",
  "--file": "`-s NAME`, since only a command that changes nothing takes a file",
  "-f": "`-s NAME`, since only a command that changes nothing takes a file",
  "--seuil-jours": "`--days`",
  "--kind": "`target_kind` in the topology",
  "--lima-home": "the variable LIMA_HOME",
  "artifact --all": "`-s NAME`, for each stack",
  "access --stop": "Ctrl-C, which ends `nestor access --forward`",
  "access --print-hosts": "nothing: no endpoint needs a host name",
  "access --no-hosts": "nothing: no endpoint needs a host name",
  "discover --cp": KUBECONFIG,
  "discover --server": KUBECONFIG,
  "discover --kubeconfig-out": KUBECONFIG,
  "discover --name": "`-o topologies/NAME.yaml`",
  "discover --node-side": "`nestor audit state`",
  "test --phase": PHASE,
  "test --full": "`disposable: true` in the topology",
  "test --all": NAMES,
  "test --declared": NAMES,
  "test --type": NAMES,
  "test --namespace": "nothing: nestor names the namespace",
};

const layer = (name: string): string => `\`${name}\` in the topology's \`layers\`, then \`nestor up\``;
const each = (names: string, now: string): [string, string][] => names.split(" ").map((name) => [name, now]);
const PLAYBOOKS: ReadonlyMap<string, string> = new Map([
  ...each("checks", "`nestor doctor`"),
  ...each(
    "audit-log-baseline cri kubeadm control-planes initialisation",
    "`nestor up`, whose phase `bootstrap` does it",
  ),
  ...each("join-workers join-control-plane", "an entry in the topology's `nodes`, then `nestor up`"),
  ...each("kube-vip", "`network.control_plane_lb` in the topology, then `nestor up`"),
  ...each("k8s-upgrade", "`kubernetes.version` in the topology, then `nestor up`"),
  ...each("etcd-backup etcd-fetch", "`nestor etcd backup`. `bootstrap` sets up the hourly snapshots"),
  ...each("rollback", "`nestor node reset NAME`, or `nestor rollback bootstrap --cascade`"),
  ...each("secure", "`hardening.enabled` and `hardening.tags` in the topology, then `nestor up`"),
  ...each("ceph-checks", "`nestor doctor`, and `nestor audit state`"),
  ...each("ceph-cluster ceph-storageclasses", "`storage.backend: ceph` in the topology, then `nestor up`"),
  ...each("code-location-build redcap", "your own manifests in the topology's `addons`, or an Argo CD application"),
  ...each("ceph-datalake", layer("datalake")),
  ...each("local-path", layer("storage-simple")),
  ...each("cnpg-secrets", layer("dataops")),
  ..."buildkit dataops gitea-runner gitops metrics-server mlflow monitoring portal registry volume-snapshots"
    .split(" ")
    .flatMap((name) => each(name, layer(name))),
]);

function hint(what: string, now: string | undefined): string | undefined {
  return now && `In place of the original's ${what}, use ${now}.`;
}

const own = (table: Readonly<Record<string, string>>, key: string): string | undefined =>
  Object.hasOwn(table, key) ? table[key] : undefined;

/** For a command line that the parser turned down with that message. */
export function hintForUsage(message: string, words: readonly string[]): string | undefined {
  const [, kind, word = ""] = /unknown (command|option) '([^'=]+)/.exec(message) ?? [];
  if (kind === "command") return hint(`\`${word}\``, own(COMMANDS, word));
  if (kind)
    return hint(word, words.map((command) => own(FLAGS, `${command} ${word}`)).find(Boolean) ?? own(FLAGS, word));
  const tookPhase = message.includes("too many arguments for 'next'");
  return tookPhase ? hint("`next PHASE`", "`nestor next`, which takes the first phase that is due") : undefined;
}

/** Its security/upgrade.yml bears the name of another playbook of ours, so a folder tells the two apart. */
export function hintForPlaybook(file: string): string | undefined {
  const name = path.basename(file).replace(/\.ya?ml$/, "");
  return hint(file, file.endsWith("security/upgrade.yml") ? "`nestor ansible os-upgrade`" : PLAYBOOKS.get(name));
}
