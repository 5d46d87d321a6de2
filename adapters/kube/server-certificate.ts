import { X509Certificate } from "node:crypto";
import { isIP } from "node:net";
import tls from "node:tls";
import type { Credentials } from "../../model/hosts/kubeconfig";
import { serverOf } from "./api-route";

const HANDSHAKE_MS = 5000;
const UNTRUSTED = [
  ...["UNABLE_TO_VERIFY_LEAF_SIGNATURE", "UNABLE_TO_GET_ISSUER_CERT", "UNABLE_TO_GET_ISSUER_CERT_LOCALLY"],
  ...["SELF_SIGNED_CERT_IN_CHAIN", "DEPTH_ZERO_SELF_SIGNED_CERT", "CERT_SIGNATURE_FAILURE"],
];
/** OpenSSL reports one fault only, and these hide who signed the certificate. */
const OUT_OF_DATE = ["CERT_HAS_EXPIRED", "CERT_NOT_YET_VALID"];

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

/** Whether a connection that failed with `code` met a certificate that the credentials' CA did not sign. */
export async function isFromAnotherCa(credentials: Credentials, code: string): Promise<boolean> {
  if (!OUT_OF_DATE.includes(code)) return UNTRUSTED.includes(code);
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
