// What takes upstream's place when it cannot be downloaded. A tool's receipt tells by its origin.
import { NestorError } from "../../model/common/errors";
import { lastReceipt } from "./links";

export const BUILT = "built from Go modules";
export const STAND_IN = "nestor's stand-in, as the official release could not be downloaded";

export type Offline = typeof import("../../offline");

/** The product's one way into offline/. */
export function offline(): Promise<Offline> {
  return import("../../offline");
}

/** Where upstream should be reachable, as in CI, a fallback would hide that a download is broken. */
export function requireStandInsAllowed(what: string): void {
  if (!process.env.NESTOR_NO_STAND_INS) return;
  throw new NestorError(`Cannot get ${what} from upstream, and NESTOR_NO_STAND_INS forbids a stand-in.`);
}

export function isMakeshift(origin: string): boolean {
  return origin.endsWith(STAND_IN) || origin.endsWith(BUILT);
}

/** What a production stack is told when the project runs on stand-ins. */
export function standInWarning(root: string): string | undefined {
  const names = ["language-host", "command-provider"].filter((name) =>
    lastReceipt(name, root)?.origin.endsWith(STAND_IN),
  );
  if (names.length === 0) return undefined;
  return (
    `this PRODUCTION stack runs on nestor's stand-ins for Pulumi's ${names.join(" and ")}, since the official releases ` +
    "could not be downloaded. Let this machine reach get.pulumi.com and github.com (HTTPS_PROXY is honoured). nestor " +
    "tries again once a day, and at once if you delete .tools/receipts."
  );
}
