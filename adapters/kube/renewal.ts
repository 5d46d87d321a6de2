// The control nodes renew their certificates by themselves, and the stack's own login follows.
import { X509Certificate } from "node:crypto";
import { NestorError } from "../../model/common/errors";
import { fingerprintOf, staticLogin, type Credentials } from "../../model/hosts/kubeconfig";
import { controlNodes } from "../../model/topology/nodes";
import { runOnNode } from "../hosts/ssh";
import type { Stack } from "../stack";
import { readRecord } from "../stack/identity-record";
import { credentialsIn, credentialsInTexts } from "../stack/kubeconfig/read";
import { credentialsPath, storeLogin } from "./credentials";

/** As a node's nestor-certificates has it. */
const DUE_MS = 60 * 86_400_000;

/** A token has no end that can be read. */
function endOf(credentials: Credentials | undefined): number {
  try {
    return Date.parse(new X509Certificate(staticLogin(credentials!)?.clientCertificateData ?? "").validTo);
  } catch {
    return NaN;
  }
}

/** Dials nothing until the login is near its end. */
export async function followRenewal(stack: Stack): Promise<void> {
  const { fingerprint } = readRecord(stack) ?? {};
  const isOurs = ({ cluster }: Credentials): boolean => fingerprintOf(cluster) === fingerprint;
  try {
    const logins = credentialsIn([credentialsPath(stack)]).filter(isOurs);
    const end = endOf(logins.find(({ context }) => context === stack.name) ?? logins[0]);
    if (!(end - Date.now() < DUE_MS)) return;
    const read = ["cat", "/etc/kubernetes/admin.conf"];
    const texts = controlNodes(stack.topology).map(({ name }) =>
      runOnNode(stack, name, read, { sudo: true, timeoutSeconds: 8 }).catch(() => ""),
    );
    const isNewer = (text: string): boolean =>
      endOf(credentialsInTexts([{ file: "admin.conf", text }]).find(isOurs)) > end;
    const newer = (await Promise.all(texts)).filter(Boolean).find(isNewer);
    if (newer) await storeLogin(stack, newer);
  } catch (error) {
    // The check that follows meets what is wrong with the login, and says so.
    if (!(error instanceof NestorError)) throw error;
  }
}
