import { namedFiles } from "../../model/cluster/component-flags";
import { keyOfPart } from "../../model/cluster/node-settings";
import { COMPONENT_NAMES } from "../../model/topology/tuning";
import type { Stack } from "../stack";
import { readNamed } from "../stack/named-file";

/** What the files that the control plane's flags name hold, by their paths on the nodes. */
export function readFlagFiles(stack: Stack): Record<string, string> {
  const files = COMPONENT_NAMES.flatMap((component) =>
    namedFiles(stack.topology.tuning, component).map(({ flag, source, target }) => [
      target,
      readNamed(stack, `${keyOfPart(component)}.${flag}`, source),
    ]),
  );
  return Object.fromEntries(files);
}
