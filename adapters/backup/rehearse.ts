// Starts PostgreSQL and Gitea on a backup's copies, with the images that the live ones have, and reads them through.
import type { SavedVolume } from "../../model/backup/catalogue";
import { copyFor, databaseOf, holdsTables, instanceOf, usersOf } from "../../model/backup/lost-volumes";
import { NestorError } from "../../model/common/errors";
import { GITEA } from "../../model/phase/gitea";
import { refOf, resourceNameOf, type KubeObject } from "../../model/phase/kube-object";
import type { LiveClaim, LiveDeployment, LivePod } from "../../model/phase/live-objects";
import { storageClassOf } from "../../model/topology/storage";
import { fieldAt } from "../../model/upstream/objects";
import type { Work } from "../cluster/session";
import { clusterOf } from "../kube/credentials";
import type { Kubectl } from "../kube/kubectl";
import { lastLines } from "../system/process";
import { blankSpec, DATABASES, provisioningClass } from "./claims";
import type { Source } from "./put";
import { fillNewVolume, LOCKED_DOWN, placementOf, runPod, SCRATCH, withScratch } from "./scratch";

/** The server keeps the copy's own settings, but for those that need CloudNativePG's instance manager. */
const QUERY_POSTGRES = `
export PGDATA=/data/pgdata PGHOST=/tmp PGUSER=postgres
chmod 700 "$PGDATA"
echo 'local all all trust' >/tmp/hba
pg_ctl start --silent --timeout=86400 --log=/tmp/log -o "-c ssl=off -c archive_mode=off -c logging_collector=off \\
  -c log_destination=stderr -c listen_addresses= -c unix_socket_directories=/tmp -c hba_file=/tmp/hba \\
  -c synchronous_standby_names= -c huge_pages=off -c dynamic_shared_memory_type=mmap" || { tail -n 4 /tmp/log; exit 1; }
pg_dumpall >/dev/null
echo "every row of $(psql -Atc 'select count(*) from pg_database where not datistemplate') databases was read"`;

const QUERY_GITEA = `
users=$(gitea --config ${GITEA.configFile} admin user list)
users=$(echo "$users" | grep -c '^[0-9][0-9]*[[:space:]]') || { echo "it has no user"; exit 1; }
count=0
for repository in "$GITEA_WORK_DIR"/git/repositories/*/*.git; do
  [ -d "$repository" ] || continue
  git --git-dir="$repository" fsck --no-dangling --no-progress >&2 || { echo "$repository is damaged"; exit 1; }
  count=$((count + 1))
done
echo "it serves $users users, and its $count repositories are sound"`;

interface Trial {
  readonly title: string;
  readonly claim: LiveClaim;
  /** The pod that runs on the scratch claim of that name. */
  podOn(claimName: string): Promise<LivePod["spec"]>;
  readonly query: string;
}

interface Extension {
  readonly name: string;
  readonly image: object;
}

function postgresTrial(database: KubeObject, claim: LiveClaim): Trial {
  const extensions = (fieldAt(database, "spec", "postgresql", "extensions") ?? []) as Extension[];
  const [runAsUser, runAsGroup] = ["postgresUID", "postgresGID"].map((id) =>
    Number(fieldAt(database, "spec", id) ?? 26),
  );
  const container = {
    name: "postgres",
    image: String(fieldAt(database, "status", "image")),
    command: ["sleep", "86400"],
    securityContext: LOCKED_DOWN,
    volumeMounts: [
      { name: "data", mountPath: "/data" },
      { name: "tmp", mountPath: "/tmp" },
      ...extensions.map(({ name }, at) => ({ name: `extension-${at}`, mountPath: `/extensions/${name}` })),
    ],
  };
  const podOn = async (claimName: string): Promise<LivePod["spec"]> => ({
    containers: [container],
    securityContext: { runAsUser, runAsGroup, fsGroup: runAsGroup, seccompProfile: { type: "RuntimeDefault" } },
    volumes: [
      { name: "data", persistentVolumeClaim: { claimName } },
      { name: "tmp", emptyDir: {} },
      ...extensions.map(({ image }, at) => ({ name: `extension-${at}`, image })),
    ],
  });
  return { title: `PostgreSQL ${resourceNameOf(database)}`, claim, podOn, query: QUERY_POSTGRES };
}

function giteaTrial(
  kubectl: Kubectl,
  { metadata: { namespace }, spec: { template } }: LiveDeployment,
  claim: LiveClaim,
): Trial {
  const { containers = [], volumes = [], securityContext, shareProcessNamespace } = template.spec ?? {};
  async function podOn(claimName: string): Promise<LivePod["spec"]> {
    for (const name of new Set(volumes.flatMap(({ secret }) => secret?.secretName ?? []))) {
      const secret = await kubectl.get({ resource: "secret", namespace, name });
      if (secret) await kubectl.create({ ...secret, metadata: { namespace: SCRATCH, name } });
    }
    // The live one may hold a port of its node.
    const withoutHostPort = ({ ports, ...container }: (typeof containers)[number]): (typeof containers)[number] => ({
      ...container,
      ports: ports?.map(({ hostPort, ...port }) => port),
    });
    return {
      securityContext,
      shareProcessNamespace,
      enableServiceLinks: false,
      containers: containers.slice(0, 1).map(withoutHostPort),
      volumes: volumes.map((it) =>
        it.persistentVolumeClaim ? { name: it.name, persistentVolumeClaim: { claimName } } : it,
      ),
    };
  }
  return { title: "Gitea", claim, podOn, query: QUERY_GITEA };
}

async function trialsOf({ stack }: Work, kubectl: Kubectl): Promise<Trial[]> {
  const claims = await kubectl.list<LiveClaim>("persistentvolumeclaim");
  const ofPostgres = (await kubectl.list(DATABASES)).flatMap((database) => {
    const isPrimary = (it: LiveClaim): boolean => instanceOf(it) === fieldAt(database, "status", "currentPrimary");
    const claim = claims.find((it) => databaseOf(it) === resourceNameOf(database) && holdsTables(it) && isPrimary(it));
    return claim ? postgresTrial(database, claim) : [];
  });
  const { namespace } = stack.topology.gitea;
  const gitea = await kubectl.get<LiveDeployment>({ resource: "deployment.apps", namespace, name: GITEA.deployment });
  const claim =
    gitea && claims.find((it) => usersOf(it, [{ ...gitea, spec: gitea.spec.template.spec } as LivePod]).length);
  return [...ofPostgres, ...(gitea && claim ? [giteaTrial(kubectl, gitea, claim)] : [])];
}

async function tryOut(
  work: Work,
  kubectl: Kubectl,
  source: Source,
  trial: Trial,
  saved: SavedVolume,
  name: string,
): Promise<string> {
  const { title, claim, query } = trial;
  const [user] = usersOf(claim, await kubectl.list<LivePod>("pod", { namespace: claim.metadata.namespace }));
  const spec = blankSpec(claim, await provisioningClass(kubectl, claim, storageClassOf(work.stack.topology)));
  const placement = placementOf(user);
  await fillNewVolume(work, kubectl, source, saved, { name, spec, placement, spare: true });
  work.progress(`starting ${title} on its copy`);
  const pod = await runPod(kubectl, name, { ...(await trial.podOn(name)), ...placement });
  const isUp = pod.status?.phase === "Running";
  const asked = isUp ? ["exec", "-n", SCRATCH, name, "--", "sh", "-ec", query] : ["logs", "-n", SCRATCH, name];
  const { exitCode, stdout, stderr } = await kubectl.attempt(asked);
  await kubectl.delete(refOf(pod));
  if (isUp && exitCode === 0) return `${title}: ${lastLines(stdout, 1)}`;
  const said = `${stderr.replace(/^command terminated.*/m, "").trim()}\n${stdout}`;
  throw new NestorError(`${title} does not work on the backup ${source.backup.id}:\n${lastLines(said, 6)}`);
}

/** Returns a line for each database. */
export async function rehearse(work: Work, source: Source): Promise<string[]> {
  const kubectl = await clusterOf(work.stack);
  const { backup, manifest } = source;
  const trials = await trialsOf(work, kubectl);
  return withScratch(kubectl, async () => {
    const lines: string[] = [];
    for (const [index, trial] of trials.entries()) {
      const saved = copyFor(manifest, trial.claim.spec.volumeName ?? "", trial.claim);
      if (saved) lines.push(await tryOut(work, kubectl, source, trial, saved, `copy-${index}`));
      else if (manifest.skipped.includes(resourceNameOf(trial.claim)))
        lines.push(`${trial.title}: backups.skip leaves it out`);
      else throw new NestorError(`The backup ${backup.id} has no copy of ${trial.title}.`);
    }
    // With neither, it still shows that a volume can be put back.
    const [smallest] = manifest.volumes
      .filter(({ size }) => size)
      .sort((one, other) => (one.copy?.bytes ?? 0) - (other.copy?.bytes ?? 0));
    if (trials.length > 0 || !smallest) return lines;
    const spec = {
      accessModes: ["ReadWriteOnce"],
      resources: { requests: { storage: smallest.size ?? "" } },
      storageClassName: storageClassOf(work.stack.topology),
    };
    await fillNewVolume(work, kubectl, source, smallest, { name: "copy", spec, placement: {}, spare: true });
    return [`${smallest.claim}: its files were restored`];
  });
}
