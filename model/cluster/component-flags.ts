// The flags and volumes of the control plane's programs, as kubeadm's configuration holds them.
import { COMPONENTS, type Component, type Flags, type Tuning } from "../topology/tuning";

export interface Argument {
  readonly name: string;
  readonly value: string;
}

interface Volume {
  readonly name: string;
  readonly hostPath: string;
  readonly mountPath: string;
  readonly readOnly?: boolean;
  readonly pathType?: string;
}

export interface ComponentSection {
  readonly extraArgs?: readonly Argument[];
  readonly extraVolumes?: readonly Volume[];
  readonly certSANs?: readonly string[];
}

const ENCRYPTION_FOLDER = "/etc/kubernetes/enc";
const AUDIT_FOLDER = "/etc/kubernetes/audit";
export const AUDIT_LOG_FOLDER = "/var/log/kubernetes/audit";
const FILES_FOLDER = "/etc/kubernetes/files";
/** What the pods already see of their node. */
const ON_THE_NODE =
  /^\/(etc\/kubernetes\/((pki|enc|audit|files)\/|[\w-]+\.conf$)|etc\/ssl\/certs\/|(etc|usr\/share|usr\/local\/share)\/ca-certificates\/)/;
const TAKES_A_FILE = /^(?!runtime-config$)(.*-)?(\w*file|(kube)?config)$/;

// Every node narrows this to its own address: see `patchFiles`.
const SCRAPED = { "bind-address": "0.0.0.0" };
const OWN_FLAGS: Record<Component, Record<string, string>> = {
  apiServer: {
    "encryption-provider-config": `${ENCRYPTION_FOLDER}/encryption.yaml`,
    "audit-policy-file": `${AUDIT_FOLDER}/policy.yaml`,
    "audit-log-path": `${AUDIT_LOG_FOLDER}/audit.log`,
    "audit-log-maxage": "30",
    "audit-log-maxbackup": "10",
    "audit-log-maxsize": "100",
    "feature-gates": "ImageVolume=true",
  },
  controllerManager: SCRAPED,
  scheduler: SCRAPED,
};
/**
 * The programs add up the values of these flags, so a site's do not take the place of nestor's or kubeadm's.
 * `value` is added unless one of the site's matches `item`.
 */
const KEPT: readonly {
  readonly of: Component;
  readonly name: string;
  readonly value: string;
  readonly item: RegExp;
}[] = [
  { of: "apiServer", name: "feature-gates", value: "ImageVolume=true", item: /\bImageVolume\b/ },
  { of: "apiServer", name: "enable-admission-plugins", value: "NodeRestriction", item: /\bNodeRestriction\b/ },
  // A list that only turns controllers off would leave none on.
  { of: "controllerManager", name: "controllers", value: "*", item: /(^|,)[^-,]/ },
];

function keptFlag(component: Component, name: string): (typeof KEPT)[number] | undefined {
  return KEPT.find((flag) => flag.of === component && flag.name === name);
}

const RESERVED: readonly [Component | "any", RegExp, string][] = [
  ["any", /^(bind|advertise)-address$/, "Use nodes[].private_address."],
  ["any", /^service-cluster-ip-range$/, "Use network.service_cidr."],
  ["any", /^(secure-port|kubeconfig|client-ca-file|help|version)$/, "The cluster needs it as it is."],
  ["apiServer", /^(tls-(cert|private-key)-file)$/, "Use extra_sans, or tls-sni-cert-key."],
  [
    "apiServer",
    /^(etcd-(servers|cafile|certfile|keyfile|prefix)|encryption-provider-config)$/,
    "Its data depends on it.",
  ],
  [
    "controllerManager",
    /^(cluster-cidr|allocate-node-cidrs|node-cidr-mask-size.*)$/,
    "Each node gets a /24 of network.pod_cidr.",
  ],
];

/** What to do instead, for a flag that a site may not set. */
export function reservedFlag(component: Component, name: string): string | undefined {
  return RESERVED.find(([owner, names]) => [component, "any"].includes(owner) && names.test(name))?.[2];
}

/** A cluster that another tool made may run with these, and a topology may not say them. */
export function breaksApiServer(name: string, value: string): boolean {
  if (name === "audit-log-path") return value !== "-" && !value.startsWith(`${AUDIT_LOG_FOLDER}/`);
  // AlwaysAllow turns anonymous-auth off.
  if (name === "authorization-mode") return value.split(",").includes("AlwaysAllow");
  return name === "anonymous-auth" && value === "false";
}

export function filesFolder(component: Component): string {
  return `${FILES_FOLDER}/${COMPONENTS[component].program}`;
}

export interface NamedFile {
  readonly flag: string;
  /** On this machine, as the topology spells it. */
  readonly source: string;
  /** On the control nodes. */
  readonly target: string;
}

export function namesLocalFile(flag: string, value: string): boolean {
  return TAKES_A_FILE.test(flag) && value !== "" && !ON_THE_NODE.test(value);
}

export function namedFiles({ flags }: Tuning, component: Component): NamedFile[] {
  return Object.entries(flags[component]).flatMap(([flag, values]) =>
    values.flatMap((source, index) => {
      if (!namesLocalFile(flag, source)) return [];
      return { flag, source, target: `${filesFolder(component)}/${flag}${index ? `.${index}` : ""}` };
    }),
  );
}

/** The site's flags as the pod's manifest has them, where Kubernetes reads `$$` as one dollar. */
export function siteArguments(tuning: Tuning, component: Component): Argument[] {
  const files = namedFiles(tuning, component);
  return Object.entries(tuning.flags[component]).flatMap(([name, values]) => {
    const kept = keptFlag(component, name);
    const all = kept && !values.some((value) => kept.item.test(value)) ? [kept.value, ...values] : values;
    return all.map((value) => ({
      name,
      value:
        files.find(({ flag, source }) => flag === name && source === value)?.target ??
        value.replace(/\${2,}/g, (dollars) => dollars + dollars),
    }));
  });
}

function volume(name: string, folder: string, readOnly: boolean): Volume {
  return { name, hostPath: folder, mountPath: folder, readOnly, pathType: "DirectoryOrCreate" };
}

const API_VOLUMES = [
  volume("encryption", ENCRYPTION_FOLDER, true),
  volume("audit-policy", AUDIT_FOLDER, true),
  volume("audit-log", AUDIT_LOG_FOLDER, false),
];

function argumentsOf(section: ComponentSection | undefined): readonly Argument[] {
  // Before kubeadm's v1beta4, they are a mapping.
  return Array.isArray(section?.extraArgs)
    ? section.extraArgs
    : Object.entries(section?.extraArgs ?? {}).map(([name, value]) => ({ name, value: String(value) }));
}

/** Only nestor's own init writes the files for encryption and auditing, so a running cluster keeps those that it has. */
function ownFlags(tuning: Tuning, component: Component, stored?: ComponentSection): Argument[] {
  const flags = new Map(Object.entries(OWN_FLAGS[component]));
  const had = new Map(argumentsOf(stored).map(({ name, value }) => [name, value]));
  const policy = had.get("audit-policy-file");
  if (policy?.startsWith(`${AUDIT_FOLDER}/`)) flags.set("audit-policy-file", policy);
  for (const [name, value] of had) if (reservedFlag(component, name) && !(name in SCRAPED)) flags.set(name, value);
  const isLacking = (name: string): boolean =>
    name.startsWith("audit-")
      ? !policy && !tuning.flags[component]["audit-policy-file"]
      : name === "encryption-provider-config" && !had.has(name);
  return [...flags].flatMap(([name, value]) => (stored && isLacking(name) ? [] : { name, value }));
}

/** Whether it listens on more than loopback, so that its probes would follow it to the node's address. */
export function isScraped(section: ComponentSection | undefined): boolean {
  return argumentsOf(section).some(({ name, value }) => name === "bind-address" && value === SCRAPED[name]);
}

/** `stored` is that of a running cluster, whose volumes stay. */
export function componentSection(tuning: Tuning, component: Component, stored?: ComponentSection): ComponentSection {
  const own = ownFlags(tuning, component, stored).filter(({ name }) => !tuning.flags[component][name]?.length);
  const had = stored?.extraVolumes?.filter(({ name }) => name !== "site-files") ?? [];
  const asStored = (ours: Volume): Volume =>
    had.find(({ name, mountPath }) => name === ours.name || mountPath === ours.mountPath) ?? ours;
  const volumes = [
    ...new Set([
      ...(component === "apiServer" ? API_VOLUMES.map(asStored) : []),
      ...(namedFiles(tuning, component).length > 0 ? [volume("site-files", filesFolder(component), true)] : []),
      ...had,
    ]),
  ];
  return {
    extraArgs: [...own, ...siteArguments(tuning, component)],
    extraVolumes: volumes.length > 0 ? volumes : undefined,
  };
}

/** The way back: of the flags that kubeadm has, those that nestor does not give by itself. */
export function siteFlagsIn(section: ComponentSection | undefined, component: Component): Flags {
  const flags = new Map<string, string[]>();
  for (const { name, value } of argumentsOf(section)) {
    if (OWN_FLAGS[component][name] === value || keptFlag(component, name)?.value === value) continue;
    flags.set(name, [...(flags.get(name) ?? []), value.replaceAll("$$", "$")]);
  }
  return Object.fromEntries(flags);
}
