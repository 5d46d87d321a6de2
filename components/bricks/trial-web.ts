import { EXPOSED_LABEL } from "../../model/contract/names";
import { image } from "../../model/upstream/images";
import type { KubeObject } from "../../model/phase/kube-object";
import type { Topology } from "../../model/topology/types";
import { claimOf, manifest, namespaceOf, withPhaseLabel } from "./manifests";
import { deploymentOf, fromClaim, leaningTo } from "./workload";

/** Stands where a phase's name would, so that a trial is wiped as a phase is. */
export const TRIAL = "trial";
export const TRIAL_WEB = { namespace: "nestor-trial", name: "web" };
export const TRIAL_PORT = 8080;

export interface TrialWeb {
  readonly onClaim: boolean;
  /** The pod starts there if it can, and leaves as soon as that node is lost. */
  readonly preferredNode?: string;
}

/** The page holds the name of the first pod that had the volume. */
const SERVE = `test -s /data/index.html || echo "$POD" > /data/index.html; exec httpd -f -p ${TRIAL_PORT} -h /data`;

/** A throwaway web server on a node port, in a namespace of its own. */
export function trialWebObjects(topology: Topology, { onClaim, preferredNode }: TrialWeb): KubeObject[] {
  const { namespace, name } = TRIAL_WEB;
  const leaning =
    preferredNode && leaningTo({ matchFields: [{ key: "metadata.name", operator: "In", values: [preferredNode] }] }, 0);
  const objects = [
    namespaceOf(namespace),
    ...(onClaim ? [claimOf(topology, TRIAL_WEB, "64Mi")] : []),
    deploymentOf({
      ...TRIAL_WEB,
      image: image(topology, "busybox"),
      uid: 65534,
      command: ["sh", "-c", SERVE],
      env: { POD: { field: "metadata.name" } },
      ports: { http: TRIAL_PORT },
      mounts: { data: { path: "/data", from: onClaim ? fromClaim(name) : undefined } },
      probe: { httpGet: { path: "/", port: TRIAL_PORT } },
      resources: { cpu: "5m", memory: "8Mi", memoryLimit: "64Mi" },
      pod: { terminationGracePeriodSeconds: 1, ...leaning },
    }),
    manifest(
      "Service",
      { ...TRIAL_WEB, labels: { [EXPOSED_LABEL]: TRIAL } },
      { spec: { type: "NodePort", selector: { app: name }, ports: [{ port: TRIAL_PORT }] } },
    ),
  ];
  return objects.map((object) => withPhaseLabel(object, TRIAL));
}
