import type { Supply, Topology } from "./types";

/** The newest that a bundle gets with no long build. */
export const PREBUILT_MINOR = "1.34";
/** What release 0.2.0, which recorded no version, gave a file that named none. */
export const UNRECORDED_MINOR = "1.34";
export const OLDEST_MINOR = 30;
/** The first with kubeadm's v1beta4 configuration, and with image volumes. An older cluster can only be adopted. */
export const OLDEST_MOUNTED_MINOR = 31;
export const OLDEST_SIGNED_MINOR = 32;
/** The newest that the tests mount. */
export const NEWEST_MOUNTED_MINOR = 37;
/** The newest that upstream had released when this was written. */
export const NEWEST_MINOR = 38;

export function minorNumber(version: string): number {
  return Number(version.split(".")[1]);
}

const BUILT_PATCHES = { "1.35": "1.35.4", "1.36": "1.36.3", "1.37": "1.37.2" };

/** What a bare minor stands for, in a new cluster or in an upgrade to it. */
export const KNOWN_PATCHES: Record<Supply, Readonly<Record<string, string>>> = {
  internet: {
    "1.30": "1.30.14",
    "1.31": "1.31.14",
    "1.32": "1.32.11",
    "1.33": "1.33.7",
    "1.34": "1.34.9",
    ...BUILT_PATCHES,
  },
  bundle: {
    "1.30": "1.30.3",
    "1.31": "1.31.4",
    "1.32": "1.32.3",
    "1.33": "1.33.4",
    "1.34": "1.34.3",
    ...BUILT_PATCHES,
  },
};

/** `major.minor.patch`, unless it is a bare minor with no known patch. */
export function resolveVersion(declared: string, supply: Supply): string {
  const version = declared.replace(/^v/, "");
  return KNOWN_PATCHES[supply][version] ?? version;
}

/** Whether the file asks for another version than this one. Naming none, or only its minor, asks for nothing. */
export function asksToLeave({ kubernetesVersion, namedVersion }: Topology, running: string): boolean {
  if (!namedVersion || running === kubernetesVersion) return false;
  return namedVersion.split(".").length > 2 || minorNumber(namedVersion) !== minorNumber(running);
}

/** With the version that the control plane runs, unless the file asks for another. */
export function keepingVersion(topology: Topology, running: string | undefined): Topology {
  return !running || asksToLeave(topology, running) ? topology : { ...topology, kubernetesVersion: running };
}
