// What a phase lets the topology choose.
import type { Topology } from "../topology/types";

/** A piece of a phase that the topology's `without` can leave out. */
export interface Part {
  readonly summary: string;
  /** How far the tests take it. */
  readonly level?: string;
  /** Other parts, of any phase. */
  readonly needs?: readonly string[];
}

/** As Kubernetes spells them. `cpu` and `memory` are requests. */
export interface Amounts {
  readonly storage?: string;
  readonly cpu: string;
  readonly memory: string;
  readonly memoryLimit: string;
}

/** A service that the topology's `sizes` can name. */
export interface Sizing {
  readonly service: string;
  readonly part?: string;
  readonly defaults: Amounts;
  /** Laid over the defaults on prod. */
  readonly prod?: Partial<Amounts>;
  /** A regular expression for the whole `<namespace>/<name>` of its claims. */
  claims?(topology: Topology): string;
  /** Its claims come from a template, which has no say on them once they exist. */
  readonly templated?: true;
}
