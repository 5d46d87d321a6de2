// On production, a volume, a snapshot or a bucket outlives its claim. A class can't change its reclaim policy, so one
// that was mounted with Delete stays as it is, and what it provisions is protected beside it.
import { z } from "zod";
import { clusterOf } from "../../adapters/kube/credentials";
import type { Step } from "../../model/phase";
import { refOf, type KubeObject } from "../../model/phase/kube-object";
import { fieldAt } from "../../model/upstream/objects";
import { defineTask } from "../runner/task";

const DELETE_BUCKET = "nestor/delete-bucket";
const KINDS = {
  volumes: { resource: "persistentvolume", classField: "storageClassName", policy: "persistentVolumeReclaimPolicy" },
  snapshots: {
    resource: "volumesnapshotcontent.snapshot.storage.k8s.io",
    classField: "volumeSnapshotClassName",
    policy: "deletionPolicy",
  },
} as const;

const schema = z.object({ of: z.enum(["volumes", "snapshots"]), classes: z.array(z.string()) });

/** Each took its class's policy when it was made. One that is released already is being deleted on purpose. */
export const retainExisting = defineTask("retain-existing", schema, async ({ stack, input, log }) => {
  const [client, { resource, classField, policy }] = [await clusterOf(stack), KINDS[input.of]];
  for (const object of await client.list(resource)) {
    const isOurs = input.classes.includes(String(fieldAt(object, "spec", classField)));
    if (!isOurs || fieldAt(object, "spec", policy) === "Retain" || fieldAt(object, "status", "phase") === "Released")
      continue;
    await client.patch(refOf(object), { spec: { [policy]: "Retain" } });
    log(`${object.metadata.name} is now retained`);
  }
});

function admissionPolicy(name: string, rule: object, refusedWhen: readonly string[], message: string): KubeObject[] {
  const common = { apiVersion: "admissionregistration.k8s.io/v1", metadata: { name } };
  const validations = [{ expression: `!(${refusedWhen.join(" && ")})`, message }];
  const matchConstraints = { resourceRules: [{ apiVersions: ["*"], ...rule }] };
  return [
    { ...common, kind: "ValidatingAdmissionPolicy", spec: { matchConstraints, validations } },
    { ...common, kind: "ValidatingAdmissionPolicyBinding", spec: { policyName: name, validationActions: ["Deny"] } },
  ];
}

function isOfClass(object: "object" | "oldObject", classes: readonly string[]): string {
  return `has(${object}.spec.storageClassName) && ${object}.spec.storageClassName in ${JSON.stringify(classes)}`;
}

/** A provisioner erases a volume only once it is Released, so a later one that has Delete is kept from becoming so. */
export function volumeProtection(phase: string, classes: string[]): Step[] {
  const objects = admissionPolicy(
    `nestor-retain-${phase}`,
    { apiGroups: [""], resources: ["persistentvolumes/status"], operations: ["UPDATE"] },
    [
      isOfClass("object", classes),
      "object.spec.persistentVolumeReclaimPolicy == 'Delete'",
      "object.status.phase == 'Released'",
      "oldObject.status.phase != 'Released'",
    ],
    "This volume is retained though its claim is gone. Set its persistentVolumeReclaimPolicy to Retain to release it.",
  );
  return [
    { kind: "objects", objects },
    { kind: "tasks", tasks: [{ name: "retain-volumes", ...retainExisting.call({ of: "volumes", classes }) }] },
  ];
}

/** A bucket is erased as soon as its claim is deleted. */
export function bucketProtection(phase: string, classes: string[]): Step[] {
  const objects = admissionPolicy(
    `nestor-retain-${phase}`,
    { apiGroups: ["objectbucket.io"], resources: ["objectbucketclaims"], operations: ["DELETE"] },
    [
      isOfClass("oldObject", classes),
      `!(has(oldObject.metadata.annotations) && '${DELETE_BUCKET}' in oldObject.metadata.annotations)`,
    ],
    `Deleting this claim erases its bucket. If you mean it, annotate it with ${DELETE_BUCKET}=yes first.`,
  );
  return [{ kind: "objects", objects }];
}
