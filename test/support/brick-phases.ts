// The bricks of `monitoring`, `gitops` and `gitops-seed`, without the charts that a sandbox can't get.
import { bucketFor } from "../../components/bricks/buckets";
import { gitea } from "../../components/phases/gitops/gitea";
import { mailpit } from "../../components/phases/monitoring/mailpit";
import { namespaceOf, serviceOf } from "../../components/bricks/manifests";
import { mergeBricks, type Brick } from "../../components/bricks/merge";
import { seaweedfs } from "../../components/phases/monitoring/seaweedfs";
import { seedOf, seedRepository } from "../../components/phases/gitops-seed/seed-repository";
import { deploymentOf, rolledOut } from "../../components/bricks/workload";
import { image } from "../../model/upstream/images";
import type { KubeObject } from "../../model/phase/kube-object";
import type { PhaseDefinition } from "../../model/phase";
import type { Topology } from "../../model/topology/types";

const BUCKET = {
  claim: "mlflow-artifacts",
  bucket: "mlflow-artifacts",
  namespace: "mlflow",
  secret: "mlflow-s3-creds",
};

function namespace(name: string, ...objects: KubeObject[]): Brick {
  return { perimeter: { namespaces: [name] }, steps: [{ kind: "objects", objects: [namespaceOf(name), ...objects] }] };
}

/** Logs the requests that Argo CD would get. */
function webhookListener(topology: Topology): Brick {
  const name = { namespace: "argocd", name: "argocd-server" };
  const listener = deploymentOf({
    ...name,
    image: image(topology, "busybox"),
    uid: 1000,
    command: ["httpd", "-f", "-vv", "-p", "8080"],
    ports: { http: 8080 },
    resources: { cpu: "1m", memory: "8Mi", memoryLimit: "32Mi" },
  });
  return {
    ...namespace("argocd", listener, serviceOf(name, name.name, { http: 80 })),
    gate: { checks: [rolledOut(name)], timeoutSeconds: 120 },
  };
}

export const phases: PhaseDefinition[] = [
  { name: "store", needs: ["storage-simple"], plan: (t) => mergeBricks(seaweedfs(t), mailpit(t)) },
  { name: "consumer", needs: ["store"], plan: (t) => mergeBricks(namespace("mlflow"), bucketFor(t, BUCKET)) },
  { name: "forge", needs: ["storage-simple"], plan: (t) => mergeBricks(webhookListener(t), gitea(t)) },
  { name: "seed", needs: ["forge"], plan: (t) => mergeBricks(seedRepository(t, seedOf(t, "toy"))) },
];
