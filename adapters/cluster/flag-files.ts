import { namedFiles } from "../../model/cluster/component-flags";
import { keyOfPart } from "../../model/cluster/node-settings";
import { COMPONENT_NAMES } from "../../model/topology/tuning";
import type { Stack } from "../stack";
import { readNamed } from "../stack/named-file";
import { yamlDocuments } from "../stack/yaml-documents";
import { readText, shownPath } from "../system/user-file";

const TAKES_YAML = /^(?!cloud-config$)(.*config(-file)?|audit-policy-file)$/;

/** A program that can't parse its configuration does not start, so that is checked here. */
function readFlagFile(flag: string, file: string): string {
  const text = readText(file);
  if (TAKES_YAML.test(flag)) yamlDocuments(text, shownPath(file));
  return text;
}

/** What the files that the control plane's flags name hold, by their paths on the nodes. */
export function readFlagFiles(stack: Stack): Record<string, string> {
  const files = COMPONENT_NAMES.flatMap((component) =>
    namedFiles(stack.topology.tuning, component).map(({ flag, source, target }) => [
      target,
      readNamed(stack, `${keyOfPart(component)}.${flag}`, source, (file) => readFlagFile(flag, file)),
    ]),
  );
  return Object.fromEntries(files);
}
