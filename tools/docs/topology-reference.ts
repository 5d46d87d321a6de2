import { z } from "zod";
import { aliasesOn, directNeeds, PHASES } from "../../model/topology/graph";
import { replicaCaps } from "../../model/phase/scaling";
import { chartNames } from "../../model/upstream/sources";
import { topologySchema } from "../../model/topology-file/schema";
import type { Backend } from "../../model/topology/types";
import { SUPPORT } from "../../model/topology/support";
import { KNOWN_PATCHES, minorNumber, OLDEST_MOUNTED_MINOR } from "../../model/topology/versions";
import { code, table } from "./markdown";

type Schema = z.core.JSONSchema.JSONSchema;

export function jsonSchema(): Schema {
  return z.toJSONSchema(topologySchema, { target: "draft-7" });
}

function entriesOf(schema: Schema): Schema {
  return ((schema.items ?? schema.additionalProperties) as Schema | undefined) || schema;
}

function valueOf(schema: Schema): string {
  if (schema.items) return entriesOf(schema).enum ? `list: ${valueOf(entriesOf(schema))}` : "list";
  if (schema.enum) return schema.enum.length > 8 ? "see below" : code(schema.enum.map(String));
  if (schema.type === "integer") return `${schema.minimum} to ${schema.maximum}`;
  return schema.type === "boolean" ? "yes or no" : schema.type === "object" ? "mapping" : "text";
}

function keysOf(schema: Schema, above: string = ""): { key: string; schema: Schema; required: boolean }[] {
  return Object.entries((schema.properties ?? {}) as Record<string, Schema>).flatMap(([name, child]) => [
    { key: above + name, schema: child, required: schema.required?.includes(name) ?? false },
    // A node's overrides repeat the top-level keys.
    ...(child.description?.startsWith("Overrides")
      ? []
      : keysOf(
          entriesOf(child),
          `${above}${name}${child.items ? "[]" : child.additionalProperties ? ".<name>" : ""}.`,
        )),
  ]);
}

function phaseRows(): string[][] {
  return PHASES.map(({ name, summary, backend: only, implied }) => {
    const needs = (backend: Backend): string =>
      (only ?? backend) === backend ? code(directNeeds(name, backend)) : "absent";
    return [code([name]), summary, implied ? "no" : "yes", needs("local-path"), needs("ceph")];
  });
}

function aliasRows(): string[][] {
  return [...aliasesOn("local-path")].map(([alias, layers]) => {
    const [local, ceph] = [code(layers), code(aliasesOn("ceph").get(alias) ?? [])];
    return [code([alias]), local === ceph ? local || "nothing" : `${local}; on Ceph, ${ceph}`];
  });
}

export function topologyBlocks(): Record<string, string> {
  const keys = keysOf(jsonSchema()).filter(({ schema }) => schema.description);
  const keyRows = keys
    .filter(({ schema }) => !schema.deprecated)
    .map(({ key, schema, required }) => [
      code([key]),
      valueOf(schema),
      `${required ? "Required. " : ""}${schema.description}`,
    ]);
  const inertRows = keys
    .filter(({ schema }) => schema.deprecated)
    .map(({ key, schema }) => [code([key]), schema.description ?? ""]);
  const { internet, bundle } = KNOWN_PATCHES;
  return {
    keys: table(["Key", "Value", "Meaning"], keyRows),
    inert: table(["Key", "Why"], inertRows),
    phases: table(["Phase", "Mounts", "A layer", "Needs, on local-path", "Needs, on Ceph"], phaseRows()),
    aliases: table(["Alias", "Stands for"], aliasRows()),
    versions: table(
      ["Minor", "From the internet", "From a bundle"],
      Object.entries(internet)
        .filter(([minor]) => minorNumber(minor) >= OLDEST_MOUNTED_MINOR)
        .map(([minor, patch]) => [minor, patch, bundle[minor] ?? ""]),
    ),
    support: table(
      ["Part", "Phase", "Kubernetes", "From its docs"],
      SUPPORT.map(({ name, minor, phase, kubernetes, source }) => [
        `${name} ${minor}`,
        code([phase]),
        `1.${kubernetes.join(" to 1.")}`,
        source,
      ]),
    ),
    overrides: `Charts: ${code(chartNames())}.\n\nBricks that scale: ${code([...replicaCaps().keys()])}.`,
  };
}
