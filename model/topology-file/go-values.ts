// Durations and quantities, as Kubernetes' programs read them.
const SECONDS: Record<string, number> = { h: 3600, m: 60, s: 1, ms: 1e-3, us: 1e-6, µs: 1e-6, ns: 1e-9 };
/** Go counts nanoseconds in 63 bits. */
const MOST_SECONDS = 2 ** 63 / 1e9;
const QUANTITY = /^(\d+(?:\.\d+)?(?:e\d+$)?)(?:([KMGTPE])i|([numkMGTPE]))?$/;

/** NaN for what is no duration. */
export function secondsIn(text: string): number {
  if (!/^[+-]?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h))+)$/.test(text)) return NaN;
  const parts = [...text.matchAll(/([\d.]+)([a-zµ]+)/g)];
  const seconds = parts.reduce((sum, [, amount, unit = ""]) => sum + Number(amount) * (SECONDS[unit] ?? 0), 0);
  return seconds < MOST_SECONDS ? seconds * (text.startsWith("-") ? -1 : 1) : NaN;
}

/** In cores or bytes. NaN for what is no quantity. */
export function amountOf(text: string): number {
  const [, amount, binary, decimal = " "] = QUANTITY.exec(text) ?? [];
  return Number(amount) * (binary ? 1024 ** " KMGTPE".indexOf(binary) : 1000 ** ("num kMGTPE".indexOf(decimal) - 3));
}
