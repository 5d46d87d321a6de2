import { EXPOSED_LABEL } from "../../contract/names";
import { kubeadmSettingsIn } from "../discovery/readings";
import { ok, skip, type Finding, type Live } from "../health/live";
import { causeOf, platformProblems, recentKills, type Readings } from "../health/problems";
import type { Verdict } from "../../phase/checks";
import { describeRef, refOf } from "../../phase/kube-object";
import { CEPH_NAMESPACE } from "../../topology/storage";
import type { Topology } from "../../topology/types";
import { failWith } from "./host-facts";
import type { LiveClaim, LiveConfigMap, LiveService, LivePod, LiveVolume } from "../../phase/live-objects";

/** Erasure-coded and retained: meant for bulk data that someone places there on purpose, not for a platform's claims. */
const RISKY_CLASS = "rook-ceph-block-ec";

const nameOf = (object: Live): string => describeRef(refOf(object));
const isMeant = ({ metadata }: Live): boolean => metadata.labels?.[EXPOSED_LABEL] !== undefined;

/** On the host's network, each port that a pod names counts as a host port. */
function isSystemPod({ metadata: { namespace, labels }, spec }: LivePod): boolean {
  const isExporter = namespace === "monitoring" && labels?.["app.kubernetes.io/name"] === "prometheus-node-exporter";
  return spec?.hostNetwork === true && (namespace === "kube-system" || namespace === CEPH_NAMESPACE || isExporter);
}

export function classifyExposure(services: readonly LiveService[], pods: readonly LivePod[]): Finding {
  const openServices = services.filter(({ spec }) => spec?.type === "NodePort" || spec?.type === "LoadBalancer");
  const openPods = pods
    .filter((pod) => !isSystemPod(pod) && !["Succeeded", "Failed"].includes(pod.status?.phase ?? ""))
    .flatMap((pod) => {
      const containers = [...(pod.spec?.initContainers ?? []), ...(pod.spec?.containers ?? [])];
      const ports = containers.flatMap(({ ports = [] }) => ports.flatMap(({ hostPort }) => hostPort ?? []));
      return ports.length > 0 ? { pod, ports } : [];
    });
  const drift = [
    ...openServices.filter((it) => !isMeant(it)).map((it) => `${nameOf(it)} is a ${it.spec?.type}`),
    ...openPods.filter(({ pod }) => !isMeant(pod)).map(({ pod, ports }) => `${nameOf(pod)} has hostPort ${ports}`),
  ];
  if (drift.length === 0) return ok(`${openServices.length + openPods.length} exposure(s), all labelled`);
  return failWith(drift.join("; "), `close what is not meant, and label the rest ${EXPOSED_LABEL}=<name>`);
}

export function classifyClaims(claims: readonly LiveClaim[], pods: readonly LivePod[]): Finding {
  const isUsed = ({ metadata: { namespace, name } }: LiveClaim): boolean =>
    pods.some(
      ({ metadata, spec }) =>
        metadata.namespace === namespace && spec?.volumes?.some((it) => it.persistentVolumeClaim?.claimName === name),
    );
  const faults = claims.flatMap((claim) => {
    const { phase = "Pending" } = claim.status ?? {};
    if (claim.spec?.storageClassName === RISKY_CLASS) return `${nameOf(claim)} is on ${RISKY_CLASS}`;
    return phase === "Bound" ? [] : `${nameOf(claim)} is ${phase}${isUsed(claim) ? "" : ", and no pod uses it"}`;
  });
  if (faults.length === 0) return ok(`${claims.length} claim(s), none unbound`);
  return failWith(faults.join("; "), "see `nestor kubectl describe pvc`, then fix, move or delete the claim");
}

/** The nodes, and every check of every gate. One that fails names what it comes from, and has that remedy. */
export function classifyReadings(readings: Readings): Verdict[] {
  const platform = platformProblems(readings);
  const ofNodes = platform.map(({ id, status, detail, remedy = "" }) => ({
    id: `cluster/${id}`,
    ...(status === "fail" ? failWith(detail, remedy) : skip(detail)),
  }));
  const kills = recentKills(readings).map(({ id, detail }) => ({
    id: `cluster/${id}`,
    ...ok(detail),
    degraded: true as const,
  }));
  const ofGates = readings.checks.map((check): Verdict => {
    const { phase, kind, obstacle, ...verdict } = check;
    const id = `phase/${phase}/${verdict.id}`;
    if (verdict.status !== "fail") return { ...verdict, id };
    const cause = causeOf(readings, check, platform);
    const isApart = platform.includes(cause) && cause.detail !== verdict.detail;
    return {
      id,
      ...failWith(isApart ? `${cause.detail}. As a result, ${verdict.detail}` : verdict.detail, cause.remedy ?? ""),
    };
  });
  const allWell = { id: "cluster/nodes", ...ok("every node is Ready, and takes pods") };
  return [...(ofNodes.length > 0 ? ofNodes : [allWell]), ...kills, ...ofGates];
}

/** Volumes that have outlived their claims hold data, and room, until somebody decides. That is no fault. */
export function classifyReleased(volumes: readonly LiveVolume[], claims: readonly LiveClaim[]): Finding {
  const uids = new Set(claims.map(({ metadata }) => metadata.uid));
  const released = volumes.flatMap(({ metadata, spec: { claimRef, capacity } }) =>
    claimRef?.uid && !uids.has(claimRef.uid)
      ? `${metadata.name} (${capacity?.storage}, of the deleted claim ${claimRef.namespace}/${claimRef.name})`
      : [],
  );
  if (released.length === 0) return ok("no volume has outlived its claim");
  return ok(`released, with their data: ${released.join(", ")}. docs/backups.md says how to use or erase one`);
}

export function classifyMembers({ nodes, stack }: Topology, live: readonly Live[]): Finding {
  const extra = live.map(({ metadata }) => metadata.name).filter((name) => !nodes.some((node) => node.name === name));
  if (extra.length === 0) return ok("every node of the cluster is in the topology");
  const remedy = `declare them, or mark them \`retire\` and run \`nestor up -s ${stack}\``;
  return failWith(`nodes that the topology does not count: ${extra.join(", ")}`, remedy);
}

/** Cilium hands out addresses from a pool of its own, whatever kubeadm was told. */
export function podRangeSource({ network }: Topology): { resource: string; namespace: string; name: string } {
  const name = network.cni === "cilium" ? "cilium-config" : "kubeadm-config";
  return { resource: "configmap", namespace: "kube-system", name };
}

export function classifyPodRange(topology: Topology, source: LiveConfigMap | undefined): Finding {
  const found = source?.data?.["cluster-pool-ipv4-cidr"] ?? kubeadmSettingsIn(source).podCidr;
  if (!found) return skip(`${describeRef(podRangeSource(topology))} names no pod range`);
  if (found === topology.network.podCidr) return ok(`pods are in ${found}`);
  return failWith(`pods are in ${found}, not ${topology.network.podCidr}`, `set network.pod_cidr to ${found}`);
}

export function classifyTokens(secrets: readonly (Live & { readonly type?: string })[]): Finding {
  const tokens = secrets.filter(({ type }) => type === "kubernetes.io/service-account-token").map(nameOf);
  if (tokens.length === 0) return ok("no token that never expires");
  return failWith(`${tokens.join(", ")} never expires`, "delete it, and log in with `nestor kubectl create token`");
}
