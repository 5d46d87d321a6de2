import { X509Certificate } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import type { ClusterSettings } from "../../model/cluster/kubeadm-settings";
import { messageOf, NestorError } from "../../model/common/errors";
import { nodeSupply, type NodeSupply } from "../../model/cluster/supply";
import type { Site } from "../../model/topology/types";
import { driverOf } from "../machines/driver";
import type { Stack } from "../stack";
import { encodingOf } from "../system/text-encoding";

/** `key` is the one that names the file. */
function readNamed<T>({ root, file }: Stack, key: string, name: string, parse: (text: string, bytes: Buffer) => T): T {
  try {
    const bytes = fs.readFileSync(path.resolve(root, name));
    return parse(
      encodingOf(bytes)
        .decode(bytes)
        .replace(/^\uFEFF/, ""),
      bytes,
    );
  } catch (error) {
    throw new NestorError(`Cannot read ${name} (${messageOf(error)}). Mend ${key} in ${file}.`);
  }
}

/** The file's first line. */
export function readPassword(stack: Stack, key: string, name: string): string {
  return readNamed(stack, key, name, (text) => {
    const [password] = text.split(/[\r\n]/);
    if (!password) throw new Error("its first line is empty");
    return password;
  });
}

/** The certificates alone, so that a key kept in the same file goes nowhere. */
function authorityIn(text: string, bytes: Buffer): string {
  const certificates = text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [bytes];
  try {
    return certificates.map((one) => new X509Certificate(one).toString()).join("");
  } catch {
    throw new Error("it is not a certificate, in PEM or DER");
  }
}

/** The topology's, unless the driver supplies its machines itself. */
export async function siteOf(stack: Stack): Promise<Site> {
  const { mirror } = await driverOf(stack);
  return mirror ? { mirror: mirror.url(stack), noProxy: [], apt: {}, registries: {} } : stack.topology.site;
}

export async function supplyOf(stack: Stack, settings: ClusterSettings): Promise<NodeSupply> {
  const site = await siteOf(stack);
  const passwords = Object.entries(site.registries).flatMap(([name, { passwordFile }]) =>
    passwordFile ? [[name, readPassword(stack, `site.registries.${name}.password_file`, passwordFile)]] : [],
  );
  const authority = site.caFile ? readNamed(stack, "site.ca_file", site.caFile, authorityIn) : "";
  return nodeSupply(site, { authority, passwords: Object.fromEntries(passwords) }, settings);
}
