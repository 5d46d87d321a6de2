/** Where a stack is kept, besides this machine. */
export interface KeepingSettings {
  /** A Pulumi backend. */
  readonly backendUrl?: string;
}
