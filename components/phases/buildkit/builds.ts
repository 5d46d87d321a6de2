import { z } from "zod";
import { clusterOf } from "../../../adapters/kube/credentials";
import { siteOf, packageSourcesOf } from "../../../adapters/ansible/package-sources";
import { settingsOf } from "../../../adapters/ansible/variables";
import { readState } from "../../../adapters/engine/state";
import { sha256 } from "../../../model/common/digest";
import { BUILD_TASK, recordedDigests, type BuiltDigests } from "../../../model/engine/built-images";
import type { Stack } from "../../../adapters/stack";
import { allFinished } from "../../../adapters/toolchain/cache";
import { noProxyOf } from "../../../model/cluster/package-sources/proxy";
import type { LiveNode } from "../../../model/phase/live-objects";
import { messageOf, NestorError } from "../../../model/common/errors";
import { defineTask, shaped, type PlanContext, type TaskContext } from "../../runner/task";
import { buildJob, type BuildOrder, type BuildSite } from "./build-job";
import { allowUserNamespacesOnNodes } from "./user-namespaces";
import { builtReference, REGISTRY, type Architecture, type ImageBuild } from "../../../model/phase/recipes";
import { refOf } from "../../../model/phase/kube-object";
import { unlessNotFound } from "../../../adapters/kube/connection";
import type { Kubectl } from "../../../adapters/kube/kubectl";
import { lastLines } from "../../../adapters/system/process";
import { poll } from "../../../adapters/system/wait";
import type { Live } from "../../../model/verdicts/health/live";

type Context = TaskContext<BuildOrder>;

const MANIFEST_TYPES = [
  ...["oci.image.index.v1", "oci.image.manifest.v1"],
  ...["docker.distribution.manifest.list.v2", "docker.distribution.manifest.v2"],
].map((type) => `application/vnd.${type}+json`);

/** `undefined` if the registry has no such image. `tag` may be a digest. */
export async function digestInRegistry(
  kubectl: Kubectl,
  { name, tag }: Pick<ImageBuild, "name" | "tag">,
): Promise<string | undefined> {
  const { namespace, service, port } = REGISTRY;
  const path = `/api/v1/namespaces/${namespace}/services/${service}:${port}/proxy/v2/${name}/manifests/${tag}`;
  const manifest = await kubectl
    .request(path, { headers: { Accept: MANIFEST_TYPES.join(", ") } })
    .catch(unlessNotFound)
    .catch((error: unknown) => {
      throw new NestorError(`The registry does not say whether it has ${name}: ${messageOf(error)}`);
    });
  return manifest && `sha256:${sha256(manifest)}`;
}

/** The image that the stack has mounted counts, wherever its tag points by now. If it is lost, it is built again. */
function presentDigest(kubectl: Kubectl, build: ImageBuild, recorded: BuiltDigests): Promise<string | undefined> {
  return digestInRegistry(kubectl, { ...build, tag: recorded[builtReference(build)] ?? build.tag });
}

function architectureOf(nodes: readonly LiveNode[]): Architecture {
  const found = [...new Set(nodes.map(({ status }) => status?.nodeInfo?.architecture))].join(" and ");
  if (found === "amd64" || found === "arm64") return found;
  throw new NestorError(`Images are built for nodes that are all amd64 or all arm64, and these are ${found}.`);
}

async function buildSiteOf(stack: Stack, nodes: readonly LiveNode[]): Promise<BuildSite> {
  const [site, settings] = await Promise.all([siteOf(stack), settingsOf(stack)]);
  const { apt, logins } = await packageSourcesOf(stack, settings);
  const noProxy = noProxyOf(site, settings);
  return { architecture: architectureOf(nodes), site, noProxy, authority: apt.authority, logins };
}

/** The Job's own deadline ends the wait. Returns why it failed, if it did. */
async function failureOf(kubectl: Kubectl, namespace: string, name: string): Promise<string | undefined> {
  const look = async (): Promise<{ type: string; message?: string } | undefined> => {
    const job = await kubectl.get<Live>({ resource: "job.batch", namespace, name });
    if (!job) return { type: "Failed", message: "its Job was deleted" };
    return job.status?.conditions?.find(({ type, status }) => status === "True" && /^(Complete|Failed)$/.test(type));
  };
  const end = await poll({ pauseMs: 2000 }, look, Boolean);
  return end?.type === "Failed" ? (end.message ?? "its Job failed") : undefined;
}

async function runBuild(kubectl: Kubectl, context: Context, build: ImageBuild, where: BuildSite): Promise<string> {
  const { input: order, log, progress } = context;
  progress(`building ${build.name}`);
  const objects = buildJob(order, build, where);
  const remove = (): Promise<unknown> =>
    Promise.all(
      objects.map((object) => kubectl.deleteAndWait(refOf(object), 120, { propagationPolicy: "Foreground" })),
    );
  const name = `build-${build.name}`;
  // An interrupted run may have left them.
  await remove();
  for (const object of objects) await kubectl.create(object);
  const failure = await failureOf(kubectl, order.namespace, name);
  const { stdout } = await kubectl.attempt(["logs", "-n", order.namespace, `job/${name}`], { timeoutSeconds: 30 });
  log(stdout);
  await remove();
  if (failure)
    throw new NestorError(`Building ${build.name}:${build.tag} failed: ${failure}\n${lastLines(stdout, 20)}`);
  const digest = await digestInRegistry(kubectl, build);
  if (digest) return digest;
  throw new NestorError(`The build of ${build.name}:${build.tag} ended, but the registry does not have that tag.`);
}

const recordedOf = ({ stack, phase }: PlanContext<BuildOrder>): BuiltDigests =>
  recordedDigests(readState(stack).resources ?? [], phase);

/** Builds what the registry lacks, one image at a time for each node. Returns the digests of all. */
async function buildMissingImages(context: Context): Promise<string> {
  const [kubectl, recorded, { builds }] = [await clusterOf(context.stack), recordedOf(context), context.input];
  const digests = await Promise.all(builds.map((build) => presentDigest(kubectl, build, recorded)));
  const missing = builds.filter((_, index) => !digests[index]);
  if (missing.length > 0) {
    await allowUserNamespacesOnNodes(context);
    const nodes = await kubectl.list<LiveNode>("node");
    const where = await buildSiteOf(context.stack, nodes);
    const takeTurns = async (): Promise<void> => {
      for (let build; (build = missing.shift());)
        digests[builds.indexOf(build)] = await runBuild(kubectl, context, build, where);
    };
    // One failure lets the others finish, so a second run has less to do.
    await allFinished(nodes.map(takeTurns));
  }
  return JSON.stringify(Object.fromEntries(builds.map((build, index) => [builtReference(build), digests[index]])));
}

/** A preview shows the recorded digests, which a new build changes. */
async function lostImages(context: PlanContext<BuildOrder>): Promise<string[]> {
  const [kubectl, recorded] = [await clusterOf(context.stack), recordedOf(context)];
  const lost = context.input.builds
    .filter((build) => recorded[builtReference(build)])
    .map(async (build) =>
      (await presentDigest(kubectl, build, recorded).catch(() => "unconfirmed"))
        ? []
        : `the registry has lost ${builtReference(build)}, so it is built again, and the pods that run it restart`,
    );
  return (await Promise.all(lost)).flat();
}

const order = shaped<BuildOrder>({ namespace: z.string(), pod: z.looseObject({}), builds: z.array(z.looseObject({})) });

/** It starts a builder of its own, so it serves where this phase is not mounted. */
export const buildImages = { ...defineTask(BUILD_TASK, order, buildMissingImages), foresee: lostImages };
