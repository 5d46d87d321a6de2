// Pod Security's level `baseline`, as one table. A plan judges workloads by it before they have a namespace, and the
// cluster judges by it the pods of a namespace that names no level.
import { isMapping } from "../engine/diff";
import type { KubeObject } from "../phase/kube-object";
import { fieldAt } from "../upstream/objects";

export const ENFORCE = "pod-security.kubernetes.io/enforce";
/** kubeadm, the CNI and kube-proxy need the node. */
export const EXEMPT_NAMESPACE = "kube-system";

/** A field, where `[]` stands for each item of a list, and the values that it may have. */
type Rule = readonly [path: string, allowed: readonly string[]];

const PROFILES = ["RuntimeDefault", "Localhost"];
const OF_BOTH: readonly Rule[] = [
  ["securityContext.windowsOptions.hostProcess", ["false"]],
  ["securityContext.appArmorProfile.type", PROFILES],
  ["securityContext.seccompProfile.type", PROFILES],
  ["securityContext.seLinuxOptions.type", ["", ...["t", "init_t", "kvm_t", "engine_t"].map((it) => `container_${it}`)]],
  ["securityContext.seLinuxOptions.user", [""]],
  ["securityContext.seLinuxOptions.role", [""]],
];
const SYSCTLS = `ip_local_port_range ip_local_reserved_ports ip_unprivileged_port_start ping_group_range tcp_syncookies
  tcp_keepalive_time tcp_keepalive_intvl tcp_keepalive_probes tcp_fin_timeout tcp_rmem tcp_wmem`.split(/\s+/);
const OF_A_POD: readonly Rule[] = [
  ...["hostNetwork", "hostPID", "hostIPC"].map((field): Rule => [field, ["false"]]),
  ["volumes[].hostPath.path", [""]],
  ["securityContext.sysctls[].name", ["kernel.shm_rmid_forced", ...SYSCTLS.map((name) => `net.ipv4.${name}`)]],
  ...OF_BOTH,
];
const CAPABILITIES = `AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP
  SETUID SYS_CHROOT`.split(/\s+/);
const HANDLERS = ["livenessProbe", "readinessProbe", "startupProbe", "lifecycle.postStart", "lifecycle.preStop"];
const OF_A_CONTAINER: readonly Rule[] = [
  ["securityContext.privileged", ["false"]],
  ["securityContext.capabilities.add[]", CAPABILITIES],
  ["securityContext.procMount", ["Default"]],
  ["ports[].hostPort", ["0"]],
  ...HANDLERS.flatMap((handler) => ["httpGet", "tcpSocket"].map((how): Rule => [`${handler}.${how}.host`, [""]])),
  ...OF_BOTH,
];
const RULES: readonly Rule[] = [
  ...OF_A_POD,
  ...["containers", "initContainers", "ephemeralContainers"].flatMap((list) =>
    OF_A_CONTAINER.map(([path, allowed]): Rule => [`${list}[].${path}`, allowed]),
  ),
];

const stepsOf = (path: string): string[] => path.split(/\.|(?=\[\])/);

function valuesAt(value: unknown, [step, ...rest]: readonly string[]): unknown[] {
  if (value === undefined || value === null) return [];
  if (!step) return [value];
  if (step !== "[]") return valuesAt(fieldAt(value, step), rest);
  return Array.isArray(value) ? value.flatMap((item) => valuesAt(item, rest)) : [];
}

/** A pod, or the template of a workload's. */
export function podOf(object: KubeObject): unknown {
  const { apiVersion, kind, spec } = object;
  if (!/^(v1|apps\/v1|batch\/v1)$/.test(apiVersion)) return undefined;
  const workload = kind === "CronJob" ? fieldAt(spec, "jobTemplate", "spec") : spec;
  return kind === "Pod" ? object : fieldAt(workload, "template");
}

/** The fields for which `baseline` refuses the pods of an object. */
export function beyondBaseline(object: KubeObject): string[] {
  const [spec, annotations] = [fieldAt(podOf(object), "spec"), fieldAt(podOf(object), "metadata", "annotations")];
  const fields = RULES.flatMap(([path, allowed]) =>
    valuesAt(spec, stepsOf(path)).every((value) => allowed.includes(String(value))) ? [] : path.replaceAll("[]", ""),
  );
  // The API server turns these into fields, which is where the cluster's policy finds them.
  const profiles = Object.entries(isMapping(annotations) ? annotations : {}).flatMap(([key, value]) =>
    key.startsWith("container.apparmor.security.beta.kubernetes.io/") && value === "unconfined" ? key : [],
  );
  return [...fields, ...profiles];
}

/** CEL that holds where `valuesAt` finds only allowed values. */
function admits(value: string, [step, ...rest]: readonly string[], allowed: readonly string[]): string {
  const item = `item${rest.length}`;
  if (!step) return `string(${value}) in ${JSON.stringify(allowed)}`;
  if (step === "[]") return `${value}.all(${item}, ${admits(item, rest, allowed)})`;
  return `(!has(${value}.${step}) || ${admits(`${value}.${step}`, rest, allowed)})`;
}

export const POD_SECURITY_REMEDY =
  "For an add-on's own namespace, set `pod_security: privileged`. Any other that nestor does not manage takes the " +
  `label ${ENFORCE}=privileged`;

export const DEFAULT_POLICY = "nestor-baseline";

/** The API server's own default level is a flag's file, which would restart it and take the place of the site's. */
export function defaultLevelPolicy(): KubeObject[] {
  const common = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name: DEFAULT_POLICY } };
  const pods = { apiGroups: [""], apiVersions: ["v1"] };
  const matchConstraints = {
    resourceRules: [
      { ...pods, resources: ["pods"], operations: ["CREATE"] },
      { ...pods, resources: ["pods/ephemeralcontainers"], operations: ["UPDATE"] },
    ],
    namespaceSelector: {
      matchExpressions: [
        { key: ENFORCE, operator: "DoesNotExist" },
        { key: "kubernetes.io/metadata.name", operator: "NotIn", values: [EXEMPT_NAMESPACE] },
      ],
    },
  };
  const validations = RULES.map(([path, allowed]) => ({
    expression: admits("object.spec", stepsOf(path), allowed),
    reason: "Forbidden",
    message: `violates PodSecurity "baseline", the default: ${path.replaceAll("[]", "")}. ${POD_SECURITY_REMEDY}`,
  }));
  const binding = { policyName: DEFAULT_POLICY, validationActions: ["Deny"] };
  return [
    { ...common, kind: "ValidatingAdmissionPolicy", spec: { matchConstraints, validations } },
    { ...common, kind: "ValidatingAdmissionPolicyBinding", spec: binding },
  ];
}
