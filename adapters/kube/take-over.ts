// Brings objects that another tool made under a phase, in place, and tells what its first `up` does to them.
import * as takeOver from "../../model/cluster/take-over";
import type { ManagedFields, TakeOver } from "../../model/cluster/take-over";
import { storedForm } from "../../model/common/stored-form";
import { GITEA } from "../../model/phase/gitea";
import { PHASE_LABEL, refOf, type KubeObject } from "../../model/phase/kube-object";
import { generatedSecret, placeholdersIn } from "../../model/phase/placeholders";
import { ClusterReader } from "./cluster-reader";
import type { Kubectl } from "./kubectl";

interface Pair {
  readonly declared: KubeObject;
  readonly live: KubeObject;
}

interface Scope {
  /** As the phase declares them. */
  readonly objects: readonly KubeObject[];
  readonly namespaces: readonly string[];
  /** Another phase may have objects in these namespaces. */
  readonly ofAllPhases: readonly KubeObject[];
  awaitsSchema(object: KubeObject): boolean;
}

type Values = Readonly<Record<string, string>> | undefined;

const { keyOf } = takeOver;
const LISTED = "deployments,statefulsets,daemonsets,cronjobs,services,configmaps,secrets,persistentvolumeclaims";
const ALSO_LISTED = "serviceaccounts,roles,rolebindings,networkpolicies,ingresses";
const MADE_BY_KUBERNETES = /^(serviceaccount \S+\/default|configmap \S+\/kube-root-ca\.crt)$/;

async function existing(kubectl: Kubectl, objects: readonly KubeObject[]): Promise<Pair[]> {
  const reader = new ClusterReader(kubectl);
  const found = await Promise.all(objects.map((object) => reader.get(refOf(object))));
  return objects.flatMap((declared, at) => (found[at] ? { declared, live: found[at] as KubeObject } : []));
}

const isForeign = ({ live }: Pair): boolean => !live.metadata.labels?.[PHASE_LABEL];

/** The name of the generated secret that a value is, whole. */
function secretIn(value: string): string | undefined {
  return placeholdersIn(value).find(({ name }) => value === generatedSecret(name))?.name;
}

function liveSecrets(pairs: readonly Pair[]): TakeOver["secrets"] {
  const secrets: TakeOver["secrets"] = {};
  for (const { declared, live } of pairs) {
    const { name, namespace = "default" } = declared.metadata;
    for (const [key, value] of Object.entries((declared.stringData as Values) ?? {})) {
      const secret = secretIn(value);
      if (secret && (live.data as Values)?.[key]) secrets[secret] ??= { namespace, name, key };
    }
    // Gitea's image sets none, and Gitea has encrypted its Actions secrets and second factors with its default.
    const isOthersGitea = declared.kind === "Deployment" && name === GITEA.deployment && isForeign({ declared, live });
    if (isOthersGitea) secrets[GITEA.secretKey] = null;
  }
  return secrets;
}

/** `earlier`, with what this phase must keep. It changes nothing. */
export async function surveyTakeOver(
  kubectl: Kubectl,
  phase: string,
  objects: readonly KubeObject[],
  earlier: TakeOver,
): Promise<TakeOver> {
  const pairs = await existing(kubectl, objects);
  if (pairs.length === 0) return earlier;
  const seen = pairs.map(({ declared }) => keyOf(declared));
  const managed = pairs.filter((pair) => isForeign(pair) && takeOver.isRewrittenWhole(pair.live));
  return {
    format: 1,
    phases: [...new Set([...earlier.phases, phase])],
    kept: [
      ...earlier.kept.filter(({ object }) => !seen.includes(object)),
      ...pairs.flatMap(({ declared, live }) => takeOver.keptFields(storedForm(declared), live)),
    ],
    managed: [...new Set([...earlier.managed, ...managed.map(({ declared }) => keyOf(declared))])],
    secrets: { ...liveSecrets(pairs), ...earlier.secrets },
  };
}

/** Only the record of who wrote each field changes, so nothing restarts. */
export async function handOverFields(kubectl: Kubectl, objects: readonly KubeObject[]): Promise<void> {
  for (const { live } of (await existing(kubectl, objects.filter(takeOver.isRewrittenWhole))).filter(isForeign)) {
    const { resource, namespace = "default", name } = refOf(live);
    const target = [resource, name, "-n", namespace];
    const text = await kubectl.read([...target, "--show-managed-fields"]);
    const { metadata } = JSON.parse(text ?? "") as { metadata: { managedFields?: ManagedFields[] } };
    const managedFields = takeOver.withSpecHandedOver(live.apiVersion, metadata.managedFields ?? []);
    const patch = JSON.stringify({ metadata: { managedFields } });
    await kubectl.run(["patch", ...target, "--type=merge", "--patch", patch], { timeoutSeconds: 30 });
  }
}

/** Values are compared here, so that none is sent or shown. */
function changedKeys({ declared, live }: Pair, { secrets }: TakeOver): string[] {
  const plain = Object.entries((declared.stringData as Values) ?? {}).filter(([, it]) => !secrets[secretIn(it) ?? ""]);
  const wanted = [
    ...plain.map(([key, value]) => [key, Buffer.from(value).toString("base64")]),
    ...Object.entries((declared.data as Values) ?? {}),
  ];
  return wanted.flatMap(([key = "", value]) => ((live.data as Values)?.[key] === value ? [] : `data.${key}`));
}

/** The server says what each object would become. */
async function afterApply(kubectl: Kubectl, items: readonly KubeObject[]): Promise<KubeObject[]> {
  if (items.length === 0) return [];
  const flags = ["--server-side", "--force-conflicts", "--dry-run=server", `--field-manager=${takeOver.FIELD_MANAGER}`];
  const input = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  const text = await kubectl.run(["apply", ...flags, "-o", "json", "-f", "-"], { input, timeoutSeconds: 120 });
  const answer = JSON.parse(text) as KubeObject & { items?: KubeObject[] };
  return answer.items ?? [answer];
}

async function leftAlone(kubectl: Kubectl, namespaces: readonly string[], declared: string[]): Promise<string[]> {
  const lists = await Promise.all(
    namespaces.map((namespace) => kubectl.list(`${LISTED},${ALSO_LISTED}`, { namespace })),
  );
  return lists.flat().flatMap((object) => {
    const key = keyOf(object);
    if ("ownerReferences" in object.metadata || declared.includes(key) || MADE_BY_KUBERNETES.test(key)) return [];
    const isRelease = object.type === "helm.sh/release.v1";
    return `leave ${key}${isRelease ? ": Helm's record, with which `helm uninstall` would delete the phase" : ""}`;
  });
}

/** One line for each object that exists. */
export async function describeTakeOver(
  kubectl: Kubectl,
  { objects, namespaces, ofAllPhases, awaitsSchema }: Scope,
  record: TakeOver,
): Promise<string[]> {
  const pairs = await existing(kubectl, objects);
  const sent = pairs.filter(({ declared }) => declared.kind !== "Secret" && !awaitsSchema(declared));
  const after = await afterApply(
    kubectl,
    sent.map(({ declared }) => takeOver.fitted(declared, record)),
  );
  const lines = pairs.flatMap((pair) => {
    const { declared, live } = pair;
    const changed = sent.includes(pair)
      ? takeOver.changedFields(live, after[sent.indexOf(pair)])
      : [...changedKeys(pair, record), ...takeOver.unmetFields(takeOver.fitted(declared, record), live)];
    const restarts = changed.includes("spec.template") ? "; its pods restart" : "";
    const keptKeys = Object.entries((declared.stringData as Values) ?? {}).filter(
      ([, it]) => record.secrets[secretIn(it) ?? ""],
    );
    return [
      changed.length > 0 ? `change ${keyOf(declared)}: ${changed.join(", ")}${restarts}` : `adopt ${keyOf(declared)}`,
      ...takeOver.keptOf(declared, record).map(takeOver.describeKept),
      ...keptKeys.map(([key]) => `keep ${keyOf(declared)} data.${key}: its live value`),
    ];
  });
  return [...lines, ...(await leftAlone(kubectl, namespaces, ofAllPhases.map(keyOf)))];
}
