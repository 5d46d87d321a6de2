// The tasks that several phases call.
import { z } from "zod";
import { clusterOf } from "../../adapters/kube/credentials";
import { readKey } from "../../adapters/kube/keys";
import { createBucket, deleteBucket } from "../../adapters/kube/seaweedfs";
import { refOf, type KubeObject } from "../../model/phase/kube-object";
import { STORAGE_CLASS } from "../../model/phase/perimeter";
import { DEFAULT_CLASS_ANNOTATION } from "../../model/topology/storage";
import { defineTask, shaped } from "../runner/task";
import { close, keepOpen } from "./network-policy";
import { retainExisting } from "./retained-volumes";
import { offerObject } from "./waits";
import { growVolumes } from "./sizes";

const byName = z.object({ name: z.string() });
const object = shaped<KubeObject>({ kind: z.string(), metadata: z.looseObject({ name: z.string() }) });
const ref = z.object({ resource: z.string(), namespace: z.string().optional(), name: z.string() });

/** For an object whose content then belongs to its users: as a resource, a refresh would undo their changes. */
export const createOnce = defineTask("create-once", z.object({ object }), async ({ stack, input: { object } }) => {
  const client = await clusterOf(stack);
  if (await client.get(refOf(object))) return;
  await client.create(object);
});

/** Returns one value of a ConfigMap or a Secret that an operator wrote. */
export const readValue = defineTask("read-key", z.object({ object: ref, key: z.string() }), async ({ stack, input }) =>
  readKey(await clusterOf(stack), input.object, input.key),
);

/** Takes the default away from every storage class but the named one. */
export const makeSoleDefault = defineTask("make-sole-default", byName, async ({ stack, input, log }) => {
  const client = await clusterOf(stack);
  for (const { metadata } of await client.list(STORAGE_CLASS)) {
    if (metadata.name === input.name || metadata.annotations?.[DEFAULT_CLASS_ANNOTATION] !== "true") continue;
    const ref = { resource: STORAGE_CLASS, name: metadata.name };
    await client.patch(ref, { metadata: { annotations: { [DEFAULT_CLASS_ANNOTATION]: "false" } } });
    log(`${metadata.name} is no longer the default storage class`);
  }
});

export const makeBucket = defineTask("create-bucket", byName, async ({ stack, input }) =>
  createBucket(await clusterOf(stack), input.name),
);

/** A new database would refuse to archive into the old one's bucket. */
export const dropBucket = defineTask("delete-bucket", byName, async ({ stack, input, log }) => {
  const deleted = await deleteBucket(await clusterOf(stack), input.name);
  if (!deleted) log(`SeaweedFS is not running, so it keeps the bucket ${input.name}`);
});

export const SHARED_TASKS = [
  offerObject,
  createOnce,
  readValue,
  makeSoleDefault,
  makeBucket,
  dropBucket,
  growVolumes,
  retainExisting,
  keepOpen,
  close,
];
