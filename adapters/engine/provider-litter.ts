import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { fingerprintOf } from "../../model/hosts/kubeconfig";
import { readRecord } from "../stack/identity-record";
import { credentialsIn } from "../stack/kubeconfig/read";
import type { Stack } from "../stack";

/** Each time that it starts, the Kubernetes provider leaves a copy of its credentials in the temporary folder. */
export function sweepProviderCredentials(stack: Stack, since: number): void {
  for (const name of fs.readdirSync(os.tmpdir()).filter((entry) => /^kubeconfig\d+$/.test(entry))) {
    const file = path.join(os.tmpdir(), name);
    try {
      if (fs.statSync(file).mtimeMs < since) continue;
      const clusters = credentialsIn([file]).map(({ cluster }) => fingerprintOf(cluster));
      if (clusters.length === 1 && clusters[0] === readRecord(stack)?.fingerprint) fs.rmSync(file);
    } catch {
      // It is another user's, or has just gone.
    }
  }
}
