import type { Endpoint } from "../../model/phase/endpoint";
import type { Kind } from "../../model/topology/types";

export const SETTINGS_FILE = "settings.json";

/** What the topology wants. The portal reads the rest from the cluster. */
export interface PortalSettings {
  readonly stack: string;
  readonly kind: Kind;
  readonly contractVersion: string;
  readonly accessHost?: string;
  /** The control nodes watch, and leave their findings in the cluster. */
  readonly isWatched?: true;
  readonly endpoints: readonly Endpoint[];
  /** By endpoint. */
  readonly icons: Readonly<Record<string, string | undefined>>;
}
