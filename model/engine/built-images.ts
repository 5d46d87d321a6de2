// A plan names a built image by its tag. The task that builds it returns its digest, which state then keeps.
import { z } from "zod";
import { parsedAs } from "../common/json";
import { isPhaseCommand, phaseOfUrn, type StateResource } from "./state";

/** Digests by reference. */
export type BuiltDigests = Readonly<Record<string, string>>;

export const BUILD_TASK = "build-images";

export function digestsIn(output: string | undefined): BuiltDigests {
  return parsedAs(z.record(z.string(), z.string()), output ?? "") ?? {};
}

/** What the phase's last build returned. */
export function recordedDigests(resources: readonly StateResource[], phase: string): BuiltDigests {
  const task = resources.find(({ urn }) => phaseOfUrn(urn) === phase && isPhaseCommand(urn, `task/${BUILD_TASK}`));
  return digestsIn(task?.outputs?.stdout);
}
