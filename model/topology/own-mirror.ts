import type { DriverName } from "./types";

export const SANDBOX_MIRROR_PORT = 5000;

/** Where a driver supplies its machines itself, the ports on which it does. */
export const OWN_MIRROR_PORTS: Partial<Record<DriverName, readonly number[]>> = { sandbox: [SANDBOX_MIRROR_PORT] };
