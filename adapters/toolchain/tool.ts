import type { Progress } from "./cache";

export interface Installation {
  /** Says where the tool came from, for `doctor`. */
  readonly origin: string;
  /** Programs to link, by their place under .tools. */
  readonly links: Readonly<Record<string, string>>;
  /** Programs to copy, since they find the project from where they are. */
  readonly copies?: Readonly<Record<string, string>>;
  /** Places under .tools that the same tool fills when it comes from elsewhere. */
  readonly retired?: readonly string[];
}

export interface Tool {
  /** As JSON. When they change, the tool is set up again. */
  pins(): unknown;
  /** Whether a better one than that of this origin has appeared since it was linked. */
  isSuperseded?(origin: string): boolean;
  obtain(progress: Progress): Promise<Installation>;
}
