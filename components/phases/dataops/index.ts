import { passwordIn } from "../../../model/contract";
import type { EndpointSpec } from "../../../model/phase/endpoint";
import { image } from "../../../model/upstream/images";
import type { PhaseDefinition } from "../../../model/phase";
import { flow, pods, toApiServer, toDatabase, toRegistry, toS3, within } from "../../bricks/flows";
import { images, RECIPES } from "./images";
import type { EgressProof, Probe } from "./proofs";
import type { Topology } from "../../../model/topology/types";
import { dagster } from "./dagster";
import { imageBuilds } from "../../bricks/image-builds";
import type { Labels } from "../../bricks/manifests";
import { marquez, MARQUEZ_URL } from "./marquez";
import { mergeBricks, type Brick } from "../../bricks/merge";
import { podScript } from "../../bricks/pod-script";
import { postgres, postgresOperators } from "./postgres";
import { podOf } from "../../bricks/workload";
import { sources } from "./sources";
import { proveEgress, proveLineage } from "./tasks";

/** The cluster already pulls images from it. */
const DEFAULT_EGRESS_HOST = "registry-1.docker.io";

function probe(topology: Topology, namespace: string, script: string, env: Labels): Probe {
  const name = `${script}-proof`;
  const pod = podOf({
    namespace,
    name,
    image: image(topology, "node"),
    uid: 1000,
    command: ["node", "--input-type=module", "--eval", podScript(script)],
    env,
    resources: { cpu: "10m", memory: "32Mi", memoryLimit: "128Mi" },
  });
  return { namespace, name, pod: pod as Probe["pod"] };
}

/** Marquez's namespace lacks the policy that Dagster's has, so none needs taking off a live cluster. */
function egressProof(topology: Topology): EgressProof {
  const { cni, egressProbe: host = DEFAULT_EGRESS_HOST } = topology.network;
  if (cni === "bridge") return { skip: "the bridge CNI enforces no network policy" };
  if (host === "none") return { skip: "`network.egress_probe` is none" };
  const from = (namespace: string): Probe =>
    probe(topology, namespace, "egress", { TARGET_HOST: host, TARGET_PORT: "443" });
  return { target: `${host}:443`, allowed: from("dagster"), denied: from("marquez") };
}

function proofs(topology: Topology): Brick {
  const tasks = [
    { name: "prove-lineage", ...proveLineage.call(probe(topology, "dagster", "lineage", { MARQUEZ_URL })) },
    { name: "prove-egress", ...proveEgress.call(egressProof(topology)) },
  ];
  return { steps: [{ kind: "tasks", tasks }], extraImages: [image(topology, "node")] };
}

export const phase: PhaseDefinition = {
  name: "dataops",
  level: "API",
  images,
  builds: Object.values(RECIPES),
  sources,
  tasks: [proveLineage, proveEgress],
  takesApplications: ["dagster", "marquez"],
  // prettier-ignore
  endpoints: (): EndpointSpec[] => [
    { id: "dagster-webserver", title: "Dagster", purpose: "Data pipelines and their runs", layer: "dataops", rank: 16,
      namespace: "dagster", service: "dagster-dagster-webserver", port: 80, protocol: "http", icon: "steps",
      target: { containerPort: 80, probePath: "/server_info",
      selector: { "app.kubernetes.io/name": "dagster", "app.kubernetes.io/instance": "dagster",
      component: "dagster-webserver" } } },
    { id: "marquez-web", title: "Marquez", purpose: "The lineage of each data set", layer: "dataops", rank: 17,
      icon: "lineage",
      namespace: "marquez", service: "marquez-web", port: 3000, protocol: "http", target: { containerPort: 3000,
      selector: { "app.kubernetes.io/name": "marquez", "app.kubernetes.io/instance": "marquez", "app.kubernetes.io/component": "web" } } },
    { id: "marquez-api", title: "Marquez API", purpose: "Takes OpenLineage events", layer: "dataops", rank: 19,
      namespace: "marquez", service: "marquez", port: 5000, protocol: "http",
      variables: { OPENLINEAGE_URL: "http://{authority}", OPENLINEAGE_ENDPOINT: "api/v1/lineage",
      OPENLINEAGE_NAMESPACE: "dagster" } },
    { id: "postgres-rw", title: "PostgreSQL", purpose: "The primary, for reads and writes", layer: "dataops", rank: 20,
      namespace: "postgres", service: "pg-rw", port: 5432, protocol: "tcp",
      auth: passwordIn("pgvector", "pg-role-pgvector"), variables: { POSTGRES_HOST: "{host}", POSTGRES_PORT: "{port}",
      POSTGRES_DB: "pgvector", POSTGRES_USER: "pgvector", POSTGRES_PASSWORD: "{password}" } },
    { id: "postgres-ro", title: "PostgreSQL replicas", purpose: "For reads only", layer: "dataops", rank: 21,
      namespace: "postgres", service: "pg-ro", port: 5432, protocol: "tcp",
      auth: passwordIn("pgvector", "pg-role-pgvector") },
    { id: "postgres-cache", title: "PostgreSQL cache", purpose: "The applications' shared cache database",
      layer: "dataops", rank: 22, namespace: "postgres", service: "pg-rw", port: 5432, protocol: "tcp",
      auth: passwordIn("cache", "pg-role-cache") },
  ],
  flows: (topology) => [
    ...["postgres", "cnpg-system", "dagster", "marquez"].map(within),
    toApiServer("postgres", "cnpg-system", "dagster"),
    flow("cnpg-webhook", "anywhere", pods("cnpg-system"), 9443),
    toS3(topology, "postgres", "dagster"),
    toRegistry("dagster"),
    flow("cnpg-instances", ["cnpg-system"], pods("postgres")),
    flow("cnpg-operator", ["postgres"], pods("cnpg-system")),
    toDatabase("dagster", "marquez"),
    flow("lineage", ["dagster"], pods("marquez"), 5000),
    flow("internet", ["dagster"], "internet", 80, 443),
  ],
  plan: (topology) =>
    mergeBricks(
      postgresOperators(topology),
      imageBuilds(topology, "dataops"),
      postgres(topology),
      dagster(topology),
      marquez(topology),
      proofs(topology),
    ),
};
