// Rootless BuildKit needs user namespaces, which Ubuntu keeps from unconfined programs from 24.04 on.
import { z } from "zod";
import { runPlaybook } from "../../../adapters/ansible/run";
import type { Work } from "../../../adapters/cluster/session";
import { surveyHosts } from "../../../adapters/hosts/survey";
import { readRecord } from "../../../adapters/stack/identity-record";
import { NestorError } from "../../../model/common/errors";
import { judgeUserNamespaces } from "../../../model/hosts/preflight";
import { defineTask } from "../../runner/task";

/** A builder may be placed on any node. One that does not answer takes no pod. */
export async function allowUserNamespacesOnNodes({ stack, log, progress }: Work): Promise<void> {
  const bound = readRecord(stack)?.hosts ?? {};
  const { hosts } = await surveyHosts(stack, { nodes: stack.topology.nodes.filter(({ name }) => bound[name]) });
  const restricted = hosts.filter(({ restrictsUserNamespaces }) => restrictsUserNamespaces);
  for (const host of restricted) {
    const [holds, found, remedy] = judgeUserNamespaces(host);
    if (!holds) throw new NestorError(`${host.node}: ${found}. ${remedy}`);
  }
  const limit = restricted.map(({ node }) => node);
  if (limit.length === 0) return;
  progress(`letting unprivileged programs make user namespaces on ${limit.join(", ")}`);
  await runPlaybook(stack, "user-namespaces", { limit, log });
}

export const allowUserNamespaces = defineTask("allow-user-namespaces", z.void(), allowUserNamespacesOnNodes);
