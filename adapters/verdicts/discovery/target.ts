import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import { fingerprintOf } from "../../../model/hosts/kubeconfig";
import { suggest } from "../../../model/common/suggestion";
import { clusterOf, credentialsPath } from "../../kube/credentials";
import { readRecord } from "../../stack/identity-record";
import { credentialsIn } from "../../stack/kubeconfig/read";
import { serverOf } from "../../kube/api-route";
import { Kubectl } from "../../kube/kubectl";
import { openStack, type Stack } from "../../stack";
import { stackNames } from "../../stack/topology-file";

export interface DiscoveryTarget {
  readonly kubectl: Kubectl;
  /** The stack that the cluster belongs to, if it has one here. */
  readonly stack?: Stack;
}

function stackBoundTo(fingerprint: string, root: string): Stack | undefined {
  for (const name of stackNames(root)) {
    try {
      const stack = openStack(name, root);
      if (readRecord(stack)?.fingerprint === fingerprint) return stack;
    } catch (error) {
      // Another stack's faulty file has no bearing on this cluster.
      if (!(error instanceof NestorError)) throw error;
    }
  }
  return undefined;
}

/** The user names the file, so its current context is meant, unless they name another. */
export function targetInKubeconfig(file: string, context: string | undefined, root: string): DiscoveryTarget {
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile())
    throw new NestorError(`${file} is not a file. Name a kubeconfig.`);
  const all = credentialsIn([file]);
  const chosen = all.find((each) => context === undefined || each.context === context);
  if (!chosen) {
    const hint =
      context && all.length > 0
        ? suggest(
            context,
            all.map((each) => each.context),
          )
        : "Name another kubeconfig.";
    throw new NestorError(`${file} has no context${context ? ` named ${context}` : ""}. ${hint}`);
  }
  const kubectl = new Kubectl({ kubeconfig: path.resolve(file), context: chosen.context }, root, serverOf(chosen));
  return { kubectl, stack: stackBoundTo(fingerprintOf(chosen.cluster), root) };
}

/** A stack that is not adopted yet can still be looked at, through its `kubeconfig`. */
export async function targetOfStack(stack: Stack): Promise<DiscoveryTarget> {
  const file = credentialsPath(stack);
  if (readRecord(stack)?.fingerprint || !fs.existsSync(file)) return { kubectl: await clusterOf(stack), stack };
  const context = credentialsIn([file]).find((each) => each.context === stack.name)?.context;
  return { kubectl: targetInKubeconfig(file, context, stack.root).kubectl, stack };
}
