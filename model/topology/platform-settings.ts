/** What a stateful service is given. A field that is left out takes the service's default. */
export interface Size {
  readonly storageBytes?: number;
  /** Its limit. */
  readonly memoryBytes?: number;
  /** Its request, as Kubernetes spells it. */
  readonly cpu?: string;
}

export interface PlatformSettings {
  /** The parts of phases that are left out. */
  readonly without: readonly string[];
  /** By service. */
  readonly sizes: Readonly<Record<string, Size>>;
}
