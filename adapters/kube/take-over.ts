// Brings objects that another tool made under a phase, in place, and tells what its first `up` does to them.
import * as takeOver from "../../model/cluster/take-over";
import type { TakeOver } from "../../model/cluster/take-over";
import type { ManagedFields } from "../../model/engine/field-owners";
import { storedForm } from "../../model/common/stored-form";
import { GITEA } from "../../model/phase/gitea";
import { PHASE_LABEL, refOf, type KubeObject } from "../../model/phase/kube-object";
import { generatedSecret, placeholdersIn } from "../../model/phase/placeholders";
import type { KubeClient } from "./client";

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
const LISTED = [
  ...["deployments.apps", "statefulsets.apps", "daemonsets.apps", "cronjobs.batch", "services", "configmaps"],
  ...["secrets", "persistentvolumeclaims", "serviceaccounts", "roles.rbac.authorization.k8s.io"],
  ...["rolebindings.rbac.authorization.k8s.io", "networkpolicies.networking.k8s.io", "ingresses.networking.k8s.io"],
];
const MADE_BY_KUBERNETES = /^(serviceaccount \S+\/default|configmap \S+\/kube-root-ca\.crt)$/;

async function existing(client: KubeClient, objects: readonly KubeObject[]): Promise<Pair[]> {
  const found = await Promise.all(objects.map((object) => client.get(refOf(object))));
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
  client: KubeClient,
  phase: string,
  objects: readonly KubeObject[],
  earlier: TakeOver,
): Promise<TakeOver> {
  const pairs = await existing(client, objects);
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

/** Only the record of who wrote each field changes, so nothing restarts. By default they go to Pulumi. */
export async function handOverFields(
  client: KubeClient,
  objects: readonly KubeObject[],
  heir?: string,
  isWhole: (object: KubeObject) => boolean = takeOver.isRewrittenWhole,
): Promise<void> {
  for (const { live } of (await existing(client, objects.filter(isWhole))).filter(isForeign)) {
    const whole = await client.get<{ metadata: { managedFields?: ManagedFields[] } }>(refOf(live), {
      managedFields: true,
    });
    const field = live.kind === "ConfigMap" ? "f:data" : "f:spec";
    const managedFields = takeOver.withSpecHandedOver(
      live.apiVersion,
      whole?.metadata.managedFields ?? [],
      heir,
      field,
    );
    await client.patch(refOf(live), { metadata: { managedFields } });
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
function afterApply(client: KubeClient, items: readonly KubeObject[]): Promise<KubeObject[]> {
  return Promise.all(items.map((item) => client.apply(item, { fieldManager: takeOver.FIELD_MANAGER, dryRun: true })));
}

async function leftAlone(client: KubeClient, namespaces: readonly string[], declared: string[]): Promise<string[]> {
  const lists = await Promise.all(namespaces.map((namespace) => client.list(LISTED, { namespace })));
  return lists.flat().flatMap((object) => {
    const key = keyOf(object);
    if ("ownerReferences" in object.metadata || declared.includes(key) || MADE_BY_KUBERNETES.test(key)) return [];
    const isRelease = object.type === "helm.sh/release.v1";
    return `leave ${key}${isRelease ? ": Helm's record, with which `helm uninstall` would delete the phase" : ""}`;
  });
}

/** One line for each object that exists. */
export async function describeTakeOver(
  client: KubeClient,
  { objects, namespaces, ofAllPhases, awaitsSchema }: Scope,
  record: TakeOver,
): Promise<string[]> {
  const pairs = await existing(client, objects);
  const sent = pairs.filter(({ declared }) => declared.kind !== "Secret" && !awaitsSchema(declared));
  const after = await afterApply(
    client,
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
  return [...lines, ...(await leftAlone(client, namespaces, ofAllPhases.map(keyOf)))];
}
