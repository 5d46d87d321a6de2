import { z } from "zod";
import type { KeyPath } from "./problem";
import { topologySchema } from "./schema";

function unwrapped(schema: z.core.$ZodType): z.core.$ZodType {
  if (schema instanceof z.ZodOptional) return unwrapped(schema.unwrap());
  return schema instanceof z.ZodPipe ? unwrapped(schema.out) : schema;
}

function shapeOf(schema: z.core.$ZodType): z.ZodRawShape {
  const inner = unwrapped(schema);
  if (inner instanceof z.ZodArray) return shapeOf(inner.element);
  return inner instanceof z.ZodObject ? inner.shape : {};
}

/** The keys that the mapping at `path` may hold. */
export function keysAt(path: KeyPath): string[] {
  let schema: z.core.$ZodType | undefined = topologySchema;
  for (const key of path) {
    if (typeof key !== "string" || !schema) continue;
    const inner = unwrapped(schema);
    schema = inner instanceof z.ZodRecord ? inner.valueType : shapeOf(inner)[key];
  }
  return schema ? Object.keys(shapeOf(schema)) : [];
}

export interface Key {
  /** With no list indexes. */
  readonly path: readonly string[];
  /** Why it has no effect, if it has none. */
  readonly inert?: string;
}

function keysBelow(schema: z.core.$ZodType, above: readonly string[]): Key[] {
  return Object.entries(shapeOf(schema)).flatMap(([key, field]) => {
    const meta = z.globalRegistry.get(field instanceof z.ZodOptional ? field.unwrap() : field);
    const path = [...above, key];
    return [{ path, inert: meta?.deprecated ? meta.description : undefined }, ...keysBelow(field, path)];
  });
}

export const ALL_KEYS: readonly Key[] = keysBelow(topologySchema, []);
