import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import tls from "node:tls";
import type { Credentials } from "../../model/hosts/kubeconfig";
import { serverOf } from "./api-route";

const HANDSHAKE_MS = 5000;

/** A handshake alone: the server gets no request and no credential. */
function shownCertificate(credentials: Credentials): Promise<X509Certificate | undefined> {
  const server = serverOf(credentials);
  const name = (credentials.cluster["tls-server-name"] as string | undefined) ?? server.host;
  const socket = tls.connect({
    ...server,
    servername: isIP(name) ? undefined : name,
    rejectUnauthorized: false,
    timeout: HANDSHAKE_MS,
  });
  return new Promise<X509Certificate | undefined>((resolve) => {
    socket.once("secureConnect", () => resolve(socket.getPeerX509Certificate()));
    for (const event of ["error", "timeout"]) socket.on(event, () => resolve(undefined));
  }).finally(() => socket.destroy());
}

/** kubectl stops at a certificate's dates and names, before it looks at who signed it. */
export async function isFromAnotherAuthority(credentials: Credentials): Promise<boolean> {
  const bundle = Buffer.from(credentials.cluster["certificate-authority-data"] ?? "", "base64").toString();
  const authorities = bundle.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
  if (!authorities || credentials.cluster["proxy-url"]) return false;
  const keys = authorities.map((pem) => new X509Certificate(pem).publicKey);
  const isSigned = (certificate: X509Certificate | undefined): boolean =>
    certificate !== undefined &&
    (keys.some((key) => certificate.verify(key)) || isSigned(certificate.issuerCertificate));
  const shown = await shownCertificate(credentials);
  return shown !== undefined && !isSigned(shown);
}
