import { passwordIn } from "../../../model/contract";
import type { EndpointSpec } from "../../../model/phase/endpoint";
import { onlyWith } from "../../../model/phase/parts";
import { isIpv4, OWN_MIRROR_PORTS } from "../../../model/topology/addresses";
import { image } from "../../../model/upstream/images";
import type { PhaseDefinition } from "../../../model/phase";
import { flow, pods, scraped, toApiServer, toDatabase, toRegistry, toS3, within } from "../../bricks/flows";
import { images, RECIPES } from "./images";
import type { EgressProbe, Probe } from "./probes";
import type { Topology } from "../../../model/topology/types";
import { BARMAN, barmanAge } from "./barman";
import { dagster, DAGSTER_SIZE } from "./dagster";
import { imageBuilds } from "../../bricks/image-builds";
import type { Labels } from "../../bricks/manifests";
import { marquez, MARQUEZ_SIZE, MARQUEZ_URL } from "./marquez";
import { mergeBricks, partOf, type Brick } from "../../bricks/merge";
import { podOf, podScript } from "../../bricks/workload";
import { postgres, POSTGRES_SIZE, postgresOperators, postgresPasswords, postgresUpgrades } from "./postgres";
import { INSTANCES, postgresMonitors } from "./postgres-monitors";
import { CLUSTER, OPERATOR } from "../../bricks/database";
import { sources } from "./sources";
import { awaitPassword, checkEgress, checkLineage } from "./tasks";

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

/** PostgreSQL's namespace lacks the policy that Dagster's has, so none needs taking off a live cluster. */
function egressProbe(topology: Topology): EgressProbe {
  const { egressProbe: host = DEFAULT_EGRESS_HOST } = topology.network;
  if (OWN_MIRROR_PORTS[topology.driver] && !topology.network.egressProbe)
    return { skip: "these nodes have no way out" };
  if (host === "none") return { skip: "`network.egress_probe` is none" };
  // With its last dot, a name is not tried under the site's search domains.
  const absolute = isIpv4(host) ? host : host.replace(/\.?$/, ".");
  const from = (namespace: string, expected: string): Probe =>
    probe(topology, namespace, "egress", { TARGET_HOST: absolute, TARGET_PORT: "443", EXPECTED: expected });
  return { target: `${host}:443`, allowed: from("dagster", "open"), denied: from(CLUSTER.namespace, "shut") };
}

function checks(topology: Topology): Brick {
  const lineage = checkLineage.call(probe(topology, "dagster", "lineage", { MARQUEZ_URL }));
  const tasks = [
    ...onlyWith(topology, "marquez", { name: "prove-lineage", ...lineage }),
    { name: "prove-egress", ...checkEgress.call(egressProbe(topology)) },
  ];
  return { steps: [{ kind: "tasks", tasks }], extraImages: [image(topology, "node")] };
}

function builds(topology: Topology): Brick {
  const recipes = [
    ...onlyWith(topology, "dagster", RECIPES.dagster),
    ...onlyWith(topology, "marquez", RECIPES.marquez, RECIPES["marquez-web"]),
  ];
  return imageBuilds(topology, "dataops", recipes);
}

export const phase: PhaseDefinition = {
  name: "dataops",
  level: "Run",
  parts: {
    barman: { summary: "PostgreSQL's WAL archive and daily backup, in S3", level: "API" },
    dagster: { summary: "Dagster, its workspace and the two checks", level: "Run, on a stand-in for its chart" },
    marquez: { summary: "Marquez and its check", level: "API" },
  },
  sizes: [POSTGRES_SIZE, DAGSTER_SIZE, MARQUEZ_SIZE],
  // pgvector comes as an image volume.
  oldestKubernetes: "1.33",
  operators: { "postgresql.cnpg.io": OPERATOR, "barmancloud.cnpg.io": BARMAN },
  upgrades: postgresUpgrades,
  monitors: () => [{ kind: "objects", objects: postgresMonitors() }],
  images,
  builds: Object.values(RECIPES),
  sources,
  tasks: [checkLineage, checkEgress, awaitPassword],
  takesApplications: ["dagster", "marquez"],
  // prettier-ignore
  endpoints: (): EndpointSpec[] => [
    { id: "dagster-webserver", title: "Dagster", purpose: "Data pipelines and their runs", layer: "dataops", rank: 16,
      namespace: "dagster", service: "dagster-dagster-webserver", port: 80, protocol: "http", icon: "steps",
      part: "dagster",
      target: { containerPort: 80, probePath: "/server_info", postOnly: "/graphql",
      selector: { "app.kubernetes.io/name": "dagster", "app.kubernetes.io/instance": "dagster",
      component: "dagster-webserver" } } },
    { id: "marquez-web", title: "Marquez", purpose: "The lineage of each data set", layer: "dataops", rank: 17,
      icon: "lineage", part: "marquez",
      namespace: "marquez", service: "marquez-web", port: 3000, protocol: "http", target: { containerPort: 3000,
      selector: { "app.kubernetes.io/name": "marquez", "app.kubernetes.io/instance": "marquez", "app.kubernetes.io/component": "web" } } },
    { id: "marquez-api", title: "Marquez API", purpose: "Takes OpenLineage events", layer: "dataops", rank: 19,
      namespace: "marquez", service: "marquez", port: 5000, protocol: "http", part: "marquez",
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
  passwords: postgresPasswords,
  flows: (topology) => [
    ...["postgres", "cnpg-system", "dagster", "marquez"].map(within),
    toApiServer("postgres", "cnpg-system", "dagster"),
    flow("cnpg-webhook", "anywhere", pods("cnpg-system"), 9443),
    toS3(topology, "postgres", "dagster"),
    toRegistry("dagster"),
    flow("cnpg-instances", ["cnpg-system"], pods("postgres")),
    flow("cnpg-operator", ["postgres"], pods("cnpg-system")),
    toDatabase("dagster", "marquez"),
    scraped("postgres", INSTANCES, 9187),
    flow("lineage", ["dagster"], pods("marquez"), 5000),
    flow("internet", ["dagster"], "internet", 80, 443),
  ],
  audited: barmanAge,
  plan: (topology) =>
    mergeBricks(
      postgresOperators(topology),
      builds(topology),
      postgres(topology),
      partOf(topology, "dagster", dagster),
      partOf(topology, "marquez", marquez),
      partOf(topology, "dagster", checks),
    ),
};
