// The API server drops a built-in field that holds its zero value. Declared anyway, it would show as drift for ever.

/** Fields that are not pointers in the API's types, so that `false`, `0`, `""` or `{}` means the same as nothing. */
const DROPPED_WHEN_ZERO = new Set([
  ...["readOnly", "hostNetwork", "hostPID", "hostIPC", "stdin", "tty", "publishNotReadyAddresses", "paused"],
  ...["initialDelaySeconds", "minReadySeconds", "value", "subPath", "priorityClassName", "host"],
  ...["annotations", "labels", "matchLabels", "nodeSelector", "data", "stringData"],
]);

/** Their keys and values are the user's own, and are stored as they are. */
const FREE_FORM = new Set(["annotations", "labels", "matchLabels", "nodeSelector", "data", "stringData", "parameters"]);

function isDropped(field: string, value: unknown): boolean {
  if (value === null || value === undefined) return true;
  if (Array.isArray(value)) return value.length === 0;
  return DROPPED_WHEN_ZERO.has(field) && (typeof value === "object" ? Object.keys(value).length === 0 : !value);
}

/** An object of a built-in kind, as the API server gives it back. */
export function storedForm<T>(data: T): T {
  if (Array.isArray(data)) return data.map(storedForm) as T;
  if (typeof data !== "object" || data === null) return data;
  const kept = Object.entries(data).filter(([field, value]) => !isDropped(field, value));
  const asIs = (field: string): boolean => FREE_FORM.has(field) || field === "openAPIV3Schema";
  return Object.fromEntries(kept.map(([field, value]) => [field, asIs(field) ? value : storedForm(value)])) as T;
}
