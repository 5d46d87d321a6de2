import { listed, needsForward, readAccess, readSecret, type Access } from "../../adapters/kube/access";
import { verifiedCluster } from "../../adapters/kube/guard";
import { writeDeveloperEnv } from "../../adapters/kube/developer-env";
import type { Kubectl } from "../../adapters/kube/kubectl";
import { ServiceForwards } from "../../adapters/kube/port-forwards";
import { UsageError } from "../../model/common/errors";
import { accessText, type Secrets } from "../access-view";
import type { CommandRunner } from "../command";
import { warn } from "../invocation";
import { setUp } from "../runs/tools";

function choose(endpoints: readonly Access[], ids: readonly string[]): readonly Access[] {
  const known = endpoints.map(({ id }) => id);
  const unknown = ids.find((id) => !known.includes(id));
  if (unknown) throw new UsageError(`This stack has no endpoint ${unknown}. It has: ${known.join(", ") || "none"}.`);
  return ids.length > 0 ? endpoints.filter(({ id }) => ids.includes(id)) : endpoints;
}

async function secretsOf(kubectl: Kubectl, endpoints: readonly Access[]): Promise<Secrets> {
  const guarded = endpoints.filter(({ auth }) => auth?.kind === "password" || auth?.kind === "token");
  return new Map(await Promise.all(guarded.map(async (it) => [it.id, await readSecret(kubectl, it)] as const)));
}

async function forwarded(forwards: ServiceForwards, endpoint: Access): Promise<Access> {
  return needsForward(endpoint)
    ? { ...endpoint, address: await forwards.open(endpoint), unreachable: false }
    : endpoint;
}

export const run: CommandRunner = async (invocation) => {
  const { passwords, json, forward, writeEnv } = invocation.options;
  if (passwords && json)
    throw new UsageError("JSON output never holds a secret. Give --passwords or --json, not both.");
  const stack = await invocation.stack();
  await setUp(stack, ["kubectl"]);
  const kubectl = await verifiedCluster(stack);
  // A forward that was asked for lasts as long as this command, however idle.
  const tunnel = (id: string): boolean => !forward && (invocation.args.length === 0 || invocation.args.includes(id));
  const found = choose(await readAccess(stack, kubectl, { verify: true, tunnel }), invocation.args);
  const secrets = passwords ? await secretsOf(kubectl, found) : undefined;

  const forwards = forward && found.some(needsForward) ? new ServiceForwards(kubectl, warn) : undefined;
  try {
    const endpoints = forwards ? await Promise.all(found.map((endpoint) => forwarded(forwards, endpoint))) : found;
    if (typeof writeEnv === "string") {
      const inside = await writeDeveloperEnv(stack, kubectl, endpoints, writeEnv, warn);
      const caveat = ` Its addresses for ${inside.join(", ")} work in the cluster only; --forward gives local ones.`;
      console.error(`Wrote ${writeEnv}.${inside.length > 0 ? caveat : ""}`);
    }
    invocation.report({ endpoints: endpoints.map(listed) }, () => accessText(stack.name, endpoints, secrets));
    if (forward) console.error(forwards ? "\nForwarding. Ctrl-C ends it." : "\nNothing needs a forward.");
    await forwards?.ended;
  } finally {
    forwards?.close();
  }
};
