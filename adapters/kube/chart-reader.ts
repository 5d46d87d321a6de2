// What a chart may ask of the cluster: the kinds that it serves, and objects.
import { NestorError } from "../../model/common/errors";
import type { KubeObject } from "../../model/phase/kube-object";
import type { ApiKind } from "../../model/upstream/charts/kinds";
import type { Stack } from "../stack";
import type { ClusterReader } from "../upstream/charts/release";
import type { KubeClient } from "./client";
import { clusterOf } from "./credentials";

interface GroupDiscovery {
  readonly metadata: { readonly name?: string };
  readonly versions?: readonly {
    readonly version: string;
    readonly resources?: readonly { readonly responseKind?: { readonly kind: string }; readonly scope: string }[];
  }[];
}

const AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const DISCOVERY_SECONDS = 10;

async function kindsAt(client: KubeClient, path: string): Promise<ApiKind[]> {
  const answer = await client.request(path, { headers: { Accept: AGGREGATED }, timeoutSeconds: DISCOVERY_SECONDS });
  return (JSON.parse(answer) as { items: GroupDiscovery[] }).items.flatMap(({ metadata, versions = [] }) =>
    versions.flatMap(({ version, resources = [] }) =>
      resources.flatMap(({ responseKind, scope }) => {
        const apiVersion = metadata.name ? `${metadata.name}/${version}` : version;
        return responseKind?.kind ? { apiVersion, kind: responseKind.kind, namespaced: scope === "Namespaced" } : [];
      }),
    ),
  );
}

/** Undefined if the stack has no cluster, or none that answers. The identity check says why. */
export async function clusterReader(stack: Stack): Promise<ClusterReader | undefined> {
  try {
    const client = await clusterOf(stack);
    return {
      kinds: (await Promise.all(["/api", "/apis"].map((path) => kindsAt(client, path)))).flat(),
      async lookUp([apiVersion, kind, namespace, name]) {
        const resource = [kind.toLowerCase(), ...apiVersion.split("/").reverse()].join(".");
        if (!name) return client.list<KubeObject>([resource], { namespace });
        const found = await client.get<KubeObject>({ resource, namespace, name });
        return found ? [found] : [];
      },
    };
  } catch (error) {
    if (!(error instanceof NestorError)) throw error;
  }
}
