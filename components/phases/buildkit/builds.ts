import { z } from "zod";
import { clusterOf } from "../../../adapters/kube/credentials";
import { siteOf, supplyOf } from "../../../adapters/ansible/site-supply";
import { settingsOf } from "../../../adapters/ansible/variables";
import type { Stack } from "../../../adapters/stack";
import { allFinished } from "../../../adapters/toolchain/cache";
import { noProxyOf } from "../../../model/cluster/supply/proxy";
import type { LiveNode } from "../../../model/phase/live-objects";
import { messageOf, NestorError } from "../../../model/common/errors";
import { defineTask, shaped, type TaskContext } from "../../runner/task";
import { buildJob, type BuildOrder, type BuildSite } from "./build-job";
import { allowUserNamespacesOnNodes } from "./user-namespaces";
import { REGISTRY, type Architecture, type ImageBuild } from "../../../model/phase/recipes";
import { refOf } from "../../../model/phase/kube-object";
import { unlessNotFound } from "../../../adapters/kube/connection";
import type { Kubectl } from "../../../adapters/kube/kubectl";
import { lastLines } from "../../../adapters/system/process";
import { poll } from "../../../adapters/system/wait";
import type { Live } from "../../../model/verdicts/health/live";

type Context = TaskContext<BuildOrder>;

export async function registryHas(kubectl: Kubectl, { name, tag }: { name: string; tag: string }): Promise<boolean> {
  const { namespace, service, port } = REGISTRY;
  const path = `/api/v1/namespaces/${namespace}/services/${service}:${port}/proxy/v2/${name}/tags/list`;
  const listed = await kubectl
    .raw(path)
    .catch(unlessNotFound)
    .catch((error: unknown) => {
      throw new NestorError(`The registry does not list the tags of ${name}: ${messageOf(error)}`);
    });
  return (JSON.parse(listed ?? "{}") as { tags?: string[] | null }).tags?.includes(tag) ?? false;
}

function architectureOf(nodes: readonly LiveNode[]): Architecture {
  const found = [...new Set(nodes.map(({ status }) => status?.nodeInfo?.architecture))].join(" and ");
  if (found === "amd64" || found === "arm64") return found;
  throw new NestorError(`Images are built for nodes that are all amd64 or all arm64, and these are ${found}.`);
}

async function buildSiteOf(stack: Stack, nodes: readonly LiveNode[]): Promise<BuildSite> {
  const [site, settings] = await Promise.all([siteOf(stack), settingsOf(stack)]);
  const { apt, logins } = await supplyOf(stack, settings);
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

async function runBuild(kubectl: Kubectl, context: Context, build: ImageBuild, where: BuildSite): Promise<void> {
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
  if (!(await registryHas(kubectl, build))) {
    throw new NestorError(`The build of ${build.name}:${build.tag} ended, but the registry does not have that tag.`);
  }
}

/** Builds what the registry lacks, one image at a time for each node. */
async function buildMissingImages(context: Context): Promise<void> {
  const kubectl = await clusterOf(context.stack);
  const present = await Promise.all(context.input.builds.map((build) => registryHas(kubectl, build)));
  const missing = context.input.builds.filter((_, index) => !present[index]);
  if (missing.length === 0) return;
  await allowUserNamespacesOnNodes(context);
  const nodes = await kubectl.list<LiveNode>("node");
  const where = await buildSiteOf(context.stack, nodes);
  const takeTurns = async (): Promise<void> => {
    for (let build; (build = missing.shift());) await runBuild(kubectl, context, build, where);
  };
  // One failure lets the others finish, so a second run has less to do.
  await allFinished(nodes.map(takeTurns));
}

const order = shaped<BuildOrder>({ namespace: z.string(), pod: z.looseObject({}), builds: z.array(z.looseObject({})) });

/** It starts a builder of its own, so it serves where this phase is not mounted. */
export const buildImages = defineTask("build-images", order, buildMissingImages);
