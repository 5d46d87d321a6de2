import { X509Certificate } from "node:crypto";
import path from "node:path";
import type { ClusterSettings } from "../../model/cluster/kubeadm-settings";
import { nodeSources, type NodeSources } from "../../model/cluster/package-sources";
import type { Site } from "../../model/topology/types";
import { driverOf } from "../machines/driver";
import type { Stack } from "../stack";
import { underKey } from "../stack/named-file";
import { decoded, fileError, readBytes, readPassword as passwordIn } from "../system/user-file";

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
/** Either end of a certificate, or a file that stops within a first line. */
const REMNANT = /-----(BEGIN|END) [A-Z\d ]*CERTIFICATE(?! REQUEST)|(^|\n)-+(B[A-Z ]*)?\s*$/;

/** `key` is the one that names the file. */
export function readPassword(stack: Stack, key: string, name: string): string {
  return underKey(stack, key, () => passwordIn(path.resolve(stack.root, name)));
}

function certificateIn(data: string | Buffer): X509Certificate | undefined {
  try {
    return new X509Certificate(data);
  } catch {
    return undefined;
  }
}

/** The certificates alone, so that a key kept in the same file goes nowhere. */
export function readCertificates(file: string): string {
  const bytes = readBytes(file);
  const text = decoded(bytes)
    ?.split(/[\r\n]/)
    .flatMap((line) => line.trim() || [])
    .join("\n");
  if (text === undefined) {
    const der = certificateIn(bytes);
    if (der?.raw.equals(bytes)) return der.toString();
    throw fileError(file, "this is neither UTF-8 text nor one certificate in DER. Save it as PEM, in UTF-8.");
  }
  const certificates = (text.match(CERTIFICATE) ?? []).map(certificateIn);
  if (certificates.includes(undefined) || REMNANT.test(text.replace(CERTIFICATE, "")))
    throw fileError(file, "a certificate in it is cut short, damaged or not plain PEM. Copy it again, whole.");
  if (certificates.length === 0) throw fileError(file, "it holds no certificate. Name a file in PEM or DER.");
  return certificates.join("");
}

/** The topology's, unless the driver supplies its machines itself. */
export async function siteOf(stack: Stack): Promise<Site> {
  const { mirror } = await driverOf(stack);
  return mirror ? { mirror: mirror.url(stack), noProxy: [], apt: {}, registries: {} } : stack.topology.site;
}

export async function packageSourcesOf(stack: Stack, settings: ClusterSettings): Promise<NodeSources> {
  const site = await siteOf(stack);
  const passwords = Object.entries(site.registries).flatMap(([name, { passwordFile }]) =>
    passwordFile ? [[name, readPassword(stack, `site.registries.${name}.password_file`, passwordFile)]] : [],
  );
  const { caFile } = site;
  const authority = caFile
    ? underKey(stack, "site.ca_file", () => readCertificates(path.resolve(stack.root, caFile)))
    : "";
  return nodeSources(site, { authority, passwords: Object.fromEntries(passwords) }, settings);
}
