import { namedFiles } from "../../model/cluster/component-flags";
import { keyOfPart } from "../../model/cluster/node-settings";
import { NestorError } from "../../model/common/errors";
import { COMPONENT_NAMES } from "../../model/topology/tuning";
import { fieldAt } from "../../model/upstream/objects";
import type { Stack } from "../stack";
import { readNamed } from "../stack/named-file";
import { yamlDocuments } from "../stack/yaml-documents";
import { readText, shownPath } from "../system/user-file";

const TAKES_YAML = /^(?!cloud-config$)(.*config(-file)?|audit-policy-file)$/;

/** They take the place of kubeadm's Node and RBAC. A webhook may do the work of those two. */
function refuseUnfitAuthorizers(configuration: unknown, file: string): void {
  const types = [fieldAt(configuration, "authorizers")].flat().map((one) => fieldAt(one, "type"));
  if (types.includes("AlwaysAllow"))
    throw new NestorError(`${shownPath(file)}: AlwaysAllow lets anybody do everything, with no login. Take it out.`);
  if (types.includes("Webhook") || (types.includes("Node") && types.includes("RBAC"))) return;
  throw new NestorError(`${shownPath(file)}: the cluster needs authorizers of the types Node and RBAC. Add them.`);
}

/** A program that can't parse its configuration does not start, so that is checked here. */
function readFlagFile(flag: string, file: string): string {
  const text = readText(file);
  const [document] = TAKES_YAML.test(flag) ? yamlDocuments(text, shownPath(file)) : [];
  if (flag === "authorization-config") refuseUnfitAuthorizers(document?.toJS(), file);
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
