import { isDeepStrictEqual } from "node:util";
import { crdHash, recordedCrds } from "../engine/crds";
import { resourceNameOf, type KubeObject } from "../phase/kube-object";
import { fieldAt, isCrd } from "./objects";
import { kindOfType, nameOfUrn, type StateResource } from "../engine/state";

/** Tells the new or changed objects whose CRD the same run changes. Until it has, the API server would refuse their new fields. */
export function awaitsSchema(
  stored: readonly StateResource[],
  objects: readonly KubeObject[],
  driftedCrds: readonly string[] = [],
): (object: KubeObject) => boolean {
  const inputs = new Map(stored.map(({ type, urn, inputs: it }) => [`${kindOfType(type)} ${nameOfUrn(urn)}`, it]));
  const specDiffers = (object: KubeObject): boolean =>
    !isDeepStrictEqual(
      fieldAt(JSON.parse(JSON.stringify(object)), "spec"),
      fieldAt(inputs.get(`${object.kind} ${resourceNameOf(object)}`), "spec"),
    );
  const applied = new Set(recordedCrds(stored).map(({ hash }) => hash));
  const definitions = objects.filter(isCrd);
  return (object) => {
    const definition = definitions.find(
      (crd) =>
        fieldAt(crd, "spec", "names", "kind") === object.kind &&
        fieldAt(crd, "spec", "group") === object.apiVersion.split("/")[0],
    );
    if (!definition) return false;
    return driftedCrds.includes(definition.metadata.name) || (specDiffers(object) && !applied.has(crdHash(definition)));
  };
}
