import type { PublishedFindings } from "../../model/contract/findings";
import { loginHintOf, type LoginHint } from "../../model/contract/login";
import { clusterHostOf, urlOf } from "../../model/contract/names";
import { nodeStates, type NodeReadiness, type Observation } from "../../model/contract/observation";
import { judgeEndpoints, type Finding } from "../../model/contract/verdicts";
import type { PortalSettings } from "./settings";

export interface Entry extends Omit<Finding, "auth" | "nodeAddress" | "served">, LoginHint {
  /** From outside the cluster. Null unless a ready pod is behind it. */
  readonly url: string | null;
  readonly clusterUrl: string;
}

/** The page's content, and the JSON document. */
export interface Report {
  readonly stack: string;
  readonly contractVersion: string;
  readonly readAt: string;
  readonly nodes: readonly NodeReadiness[];
  readonly endpoints: readonly Entry[];
  /** Absent where nothing watches. */
  readonly watch?: PublishedFindings | null;
}

function entryOf(finding: Finding, { stack, accessHost }: PortalSettings): Entry {
  const { id, title, purpose, layer, namespace, service, port, protocol, route, verdict, detail, nodeAddress } =
    finding;
  // A host port is open on its pod's node alone.
  const host = (route === "nodeport" && accessHost) || nodeAddress?.hosts[0];
  return {
    ...{ id, title, purpose, layer, namespace, service, port, protocol, route, verdict, detail },
    url: nodeAddress && host ? urlOf(protocol, { host, port: nodeAddress.port }) : null,
    clusterUrl: urlOf(protocol, { host: clusterHostOf(finding), port }),
    ...loginHintOf(finding, stack),
    annotations: finding.annotations,
  };
}

export function reportOf(settings: PortalSettings, observation: Observation, now: Date): Report {
  return {
    stack: settings.stack,
    contractVersion: settings.contractVersion,
    readAt: now.toISOString(),
    nodes: nodeStates(observation),
    endpoints: judgeEndpoints(settings.endpoints, observation).map((finding) => entryOf(finding, settings)),
  };
}
