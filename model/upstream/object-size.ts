// The sizes past which no cluster takes an object.
import type { KubeObject } from "../phase/kube-object";
import { fieldAt, isMapping } from "./objects";

const KIB = 1024;

function sizesIn(data: unknown, encoding: BufferEncoding = "utf8"): Record<string, number> {
  const entries = Object.entries(isMapping(data) ? data : {});
  return Object.fromEntries(entries.map(([key, value]) => [key, Buffer.byteLength(String(value ?? ""), encoding)]));
}

const sum = (sizes: readonly number[]): number => sizes.reduce((all, one) => all + one, 0);

/** As the API counts it. Undefined for other kinds. */
function dataSizeOf({ apiVersion, kind, data, binaryData, stringData }: KubeObject): number | undefined {
  if (apiVersion !== "v1") return undefined;
  if (kind === "Secret") return sum(Object.values({ ...sizesIn(data, "base64"), ...sizesIn(stringData) }));
  return kind === "ConfigMap" ? sum(Object.values({ ...sizesIn(data), ...sizesIn(binaryData, "base64") })) : undefined;
}

/** Why the object is too large, if it is, as the end of a sentence about it. */
export function sizeFaultOf(object: KubeObject): string | undefined {
  const data = dataSizeOf(object);
  const annotations = Object.entries(sizesIn(fieldAt(object, "metadata", "annotations")));
  const whole = Buffer.byteLength(JSON.stringify(object));
  const limits = [
    [data ?? 0, 1024 * KIB, "of data, and the API takes"],
    [sum(annotations.map(([key, size]) => key.length + size)), 256 * KIB, "of annotations, and the API takes"],
    // A ConfigMap or a Secret is stored in less than its JSON.
    data === undefined
      ? [whole, 1536 * KIB, "in all, and etcd takes"]
      : [whole, 3072 * KIB, "in all, and the API takes"],
  ] as const;
  const past = limits.find(([size, limit]) => size > limit);
  if (!past) return undefined;
  const [size, limit, what] = past;
  return `has ${size} bytes ${what} ${limit} at most. Split it, or put the content in an image or a volume.`;
}
