import { argocdPrefixesOf, GITEA, type GiteaToken } from "../../../model/phase/gitea";
import { image } from "../../../model/upstream/images";
import { onlyWith } from "../../../model/phase/parts";
import { generatedSecret } from "../../../model/phase/placeholders";
import type { Topology } from "../../../model/topology/types";
import { exposureOf } from "../../bricks/exposure";
import { claimOf, secretOf, serviceOf } from "../../bricks/manifests";
import type { Brick } from "../../bricks/merge";
import { closedNamespace } from "../../bricks/network-policy";
import { growth } from "../../bricks/sizes";
import { sizeOf, type Sizing } from "../../../model/phase/sizes";
import { deploymentOf, restartOn, fromClaim, rolledOut } from "../../bricks/workload";
import { grantAccess, setAdmin } from "./tasks";

const HOME = "/var/lib/gitea";
const CLAIM = "gitea-data";
const SETTINGS_SECRET = "gitea-settings";
const TIMEOUT_SECONDS = 300;
/** A volume that Gitea's image has set up by itself, as under univ-lehavre/cluster, has the database in `data`. */
const FIND_DATABASE = `cd ${HOME}; [ -e gitea.db ] || [ ! -e data/gitea.db ] || ln -s data/gitea.db . || exit`;

export const GITEA_SIZE: Sizing = {
  service: "gitea",
  defaults: { storage: "10Gi", cpu: "250m", memory: "512Mi", memoryLimit: "2Gi" },
  claims: ({ gitea }) => `${gitea.namespace}/${CLAIM}`,
};

/** Short, like every name that pods dial. Gitea accepts no other webhook host. */
export function argocdHostOf({ gitea }: Topology): string {
  return `argocd-server.${gitea.argocdNamespace}`;
}

/** The whole of app.ini. It holds every secret that Gitea would otherwise generate, so the file can be read-only. */
function settingsOf(topology: Topology, replicas: number): string {
  const argocd = argocdHostOf(topology);
  const sections = {
    server: {
      HTTP_PORT: GITEA.port,
      // Webhooks carry this address, and Argo CD matches it against its applications.
      ROOT_URL: new URL(topology.gitea.serviceUrl).href,
      // Links and redirects follow the address that the browser used, so any node and port will do.
      PUBLIC_URL_DETECTION: "auto",
      APP_DATA_PATH: HOME,
      DISABLE_SSH: true,
      OFFLINE_MODE: true,
      LFS_START_SERVER: false,
    },
    database: { DB_TYPE: "sqlite3", PATH: `${HOME}/gitea.db`, SQLITE_JOURNAL_MODE: "WAL", SQLITE_TIMEOUT: 20_000 },
    repository: {
      ROOT: `${HOME}/git/repositories`,
      DEFAULT_BRANCH: "main",
      DEFAULT_PRIVATE: "private",
      FORCE_PRIVATE: true,
    },
    security: {
      INSTALL_LOCK: true,
      SECRET_KEY: generatedSecret(GITEA.secretKey),
      INTERNAL_TOKEN: generatedSecret("gitea-internal-token"),
    },
    // Gitea wants exactly 43 characters of base64.
    oauth2: { JWT_SECRET: generatedSecret("gitea-jwt-secret") + "A".repeat(11) },
    service: { DISABLE_REGISTRATION: true, REQUIRE_SIGNIN_VIEW: true },
    session: { PROVIDER: "db", COOKIE_SECURE: false },
    webhook: { ALLOWED_HOST_LIST: `${argocd},${argocd}.svc.cluster.local` },
    actions: { ENABLED: true },
    indexer: { ISSUE_INDEXER_TYPE: "db" },
    // One process at a time can open the queue on disk.
    queue: { TYPE: replicas > 1 ? "channel" : "level" },
    "cron.update_checker": { ENABLED: false },
    log: { MODE: "console", "logger.router.MODE": "" },
  };
  const lines = Object.entries(sections).flatMap(([section, values]) => [
    `[${section}]`,
    ...Object.entries(values).map(([key, value]) => `${key} = ${value}`),
  ]);
  return [`WORK_PATH = ${HOME}`, "RUN_MODE = prod", ...lines, ""].join("\n");
}

/** Argo CD's is the admin's, since it must read any repository, and its scope lets it do no more. */
function tokensOf(topology: Topology): GiteaToken[] {
  const { namespace, argocdNamespace, adminUser } = topology.gitea;
  return [
    {
      username: GITEA.pushUser,
      scope: "write:repository",
      generation: generatedSecret("gitea-push-token"),
      secret: { namespace, name: GITEA.pushSecret },
    },
    ...onlyWith<GiteaToken>(topology, "argocd", {
      username: adminUser,
      scope: "read:repository",
      generation: generatedSecret("gitea-read-token"),
      secret: { namespace: argocdNamespace, name: GITEA.argocdSecret },
      labels: { "argocd.argoproj.io/secret-type": "repo-creds" },
      variants: argocdPrefixesOf(topology.gitea).map((url) => ({ type: "git", url })),
    }),
  ];
}

/** Gitea with its admin user and the application's repository. It ends by waiting for Gitea, so merge it after the bricks that need not wait. */
export function gitea(topology: Topology): Brick {
  const { namespace, adminUser, adminEmail } = topology.gitea;
  const server = { namespace, name: GITEA.deployment };
  const replicas = topology.replicas[server.name] ?? 1;
  const settings = settingsOf(topology, replicas);
  const ui = exposureOf(topology, "gitea-ui");
  const [password, tokens] = [generatedSecret("gitea-admin-password"), tokensOf(topology)];
  const objects = [
    ...closedNamespace(topology, namespace, ui.podSecurity),
    secretOf({ namespace, name: SETTINGS_SECRET }, { "app.ini": settings }),
    secretOf({ namespace, name: GITEA.adminSecret }, { username: adminUser, password }),
    claimOf(topology, { namespace, name: CLAIM }, sizeOf(topology, GITEA_SIZE).storage),
    deploymentOf({
      ...server,
      image: image(topology, "gitea"),
      uid: 1000,
      replicas,
      command: ["sh", "-c", `${FIND_DATABASE}; exec gitea --config ${GITEA.configFile} web`],
      env: { USER: "git", HOME, GITEA_WORK_DIR: HOME, GITEA_CUSTOM: `${HOME}/custom`, TMPDIR: "/tmp/gitea" },
      ports: { http: GITEA.port },
      hostPorts: { http: ui.hostPort },
      podLabels: ui.podLabels,
      podAnnotations: restartOn(settings),
      mounts: {
        data: { path: HOME, from: fromClaim(CLAIM) },
        settings: { path: "/etc/gitea", from: { secret: { secretName: SETTINGS_SECRET } } },
        tmp: { path: "/tmp/gitea" },
      },
      probe: { httpGet: { path: "/api/healthz", port: "http" } },
      resources: sizeOf(topology, GITEA_SIZE),
      // The pod's first process then reaps what git leaves behind.
      pod: { shareProcessNamespace: true },
    }),
    serviceOf({ namespace, name: GITEA.service }, server.name, { http: 80 }),
    ...ui.objects,
  ];
  return {
    perimeter: { namespaces: [namespace] },
    steps: [
      { kind: "objects", objects },
      { kind: "wait", name: "gitea-serving", checks: [rolledOut(server)], timeoutSeconds: TIMEOUT_SECONDS },
      { kind: "tasks", tasks: [{ name: "gitea-admin", ...setAdmin.call({ adminUser, adminEmail, password }) }] },
      {
        kind: "tasks",
        tasks: [{ name: "gitea-access", ...grantAccess.call({ repository: topology.gitea.application, tokens }) }],
      },
      ...growth(topology, GITEA_SIZE),
    ],
    gate: {
      checks: [
        rolledOut(server),
        ...tokens.map(({ secret }) => ({ kind: "exists", object: { resource: "secret", ...secret } }) as const),
        ...ui.checks,
      ],
      timeoutSeconds: TIMEOUT_SECONDS,
    },
  };
}
