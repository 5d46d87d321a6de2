export const POD_SECURITY_LEVELS = ["restricted", "baseline", "privileged"] as const;
export type PodSecurity = (typeof POD_SECURITY_LEVELS)[number];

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
  readonly username?: string;
  readonly passwordFile?: string;
  readonly caFile?: string;
}

/** A phase that is a chart, manifests or both. Its paths are as the file spells them. */
export interface Addon {
  readonly name: string;
  /** Its earlier names, oldest first. */
  readonly formerly?: readonly string[];
  readonly namespace: string;
  /** Of the namespaces that it creates. Without it, the level that each names itself, or else baseline. */
  readonly podSecurity?: PodSecurity;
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

/** Its name as a Helm release, which its objects' names and its draws go by. A rename leaves it as it was. */
export function releaseNameOf(addon: Addon): string {
  return addon.formerly?.[0] ?? addon.name;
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

/** The names that a phase has had, oldest first, and last the one that it has. */
export function namesOfPhase({ addons }: { readonly addons: readonly Addon[] }, phase: string): string[] {
  return [...(addons.find(({ name }) => name === phase)?.formerly ?? []), phase];
}
