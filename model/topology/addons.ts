/** A page of an add-on, behind one of its Services. */
export interface AddonUi {
  readonly service: string;
  readonly port: number;
  readonly protocol: "http" | "https";
  readonly title: string;
  readonly purpose: string;
  readonly probePath: string;
}

export interface RemoteChart {
  readonly repository: string;
  readonly name: string;
  readonly version: string;
}

/** A phase that is a chart, manifests or both. Its paths are as the file spells them. */
export interface Addon {
  readonly name: string;
  readonly namespace: string;
  /** Phases, aliases and other add-ons. */
  readonly needs: readonly string[];
  /** Files and folders. */
  readonly manifests: readonly string[];
  readonly chart?: RemoteChart | { readonly path: string };
  readonly valuesFiles: readonly string[];
  readonly values: Readonly<Record<string, unknown>>;
  /** The file that holds each secret value, by the value's dotted path. */
  readonly secretFiles: Readonly<Record<string, string>>;
  readonly timeoutSeconds: number;
  readonly uis: readonly AddonUi[];
}

/** Each after those that it needs, and else in file order. Those that need each other are left out. */
export function inNeedsOrder(addons: readonly Addon[]): Addon[] {
  const waiting = new Map(addons.map((addon) => [addon.name, addon]));
  const ordered: Addon[] = [];
  for (;;) {
    const next = [...waiting.values()].find(({ needs }) => !needs.some((need) => waiting.has(need)));
    if (!next) return ordered;
    ordered.push(next);
    waiting.delete(next.name);
  }
}
