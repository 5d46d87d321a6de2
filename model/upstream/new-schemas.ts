import { isDeepStrictEqual } from "node:util";
import { storedForm } from "../common/stored-form";
import { resourceNameOf, type KubeObject } from "../phase/kube-object";
import { fieldAt, isCrd } from "./objects";
import { kindOfType, nameOfUrn, type StateResource } from "../engine/state";

/** Tells the new or changed objects whose CRD the same run changes. Until it has, the API server would refuse their new fields. */
export function awaitsSchema(
  stored: readonly StateResource[],
  objects: readonly KubeObject[],
): (object: KubeObject) => boolean {
  const inputs = new Map(stored.map(({ type, urn, inputs: it }) => [`${kindOfType(type)} ${nameOfUrn(urn)}`, it]));
  const differs = (object: KubeObject, ...field: string[]): boolean =>
    !isDeepStrictEqual(
      fieldAt(JSON.parse(JSON.stringify(object)), ...field),
      fieldAt(inputs.get(`${object.kind} ${resourceNameOf(object)}`), ...field),
    );
  const definitions = objects.filter(isCrd);
  return (object) => {
    const definition = definitions.find(
      (crd) =>
        fieldAt(crd, "spec", "names", "kind") === object.kind &&
        fieldAt(crd, "spec", "group") === object.apiVersion.split("/")[0],
    );
    return definition !== undefined && differs(object, "spec") && differs(storedForm(definition), "spec", "versions");
  };
}
