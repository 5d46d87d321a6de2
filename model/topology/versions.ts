import type { Supply } from "./types";

export const DEFAULT_MINOR = "1.34";
export const OLDEST_MINOR = 30;
/** The first with kubeadm's v1beta4 configuration, and with image volumes. An older cluster can only be adopted. */
export const OLDEST_MOUNTED_MINOR = 31;
export const OLDEST_SIGNED_MINOR = 32;
/** The newest that the tests mount. */
export const NEWEST_MOUNTED_MINOR = 34;
/** The newest that upstream had released when this was written. */
export const NEWEST_MINOR = 38;

export function minorNumber(version: string): number {
  return Number(version.split(".")[1]);
}

/** What a bare minor stands for. Changing a row upgrades every cluster that relies on it. */
export const KNOWN_PATCHES: Record<Supply, Readonly<Record<string, string>>> = {
  internet: { "1.30": "1.30.14", "1.31": "1.31.14", "1.32": "1.32.11", "1.33": "1.33.7", "1.34": "1.34.9" },
  bundle: { "1.30": "1.30.3", "1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3" },
};

/** `major.minor.patch`, unless it is a bare minor with no known patch. */
export function resolveVersion(declared: string | undefined, supply: Supply): string {
  const version = (declared ?? DEFAULT_MINOR).replace(/^v/, "");
  return KNOWN_PATCHES[supply][version] ?? version;
}
