// The two kinds of copy that nodes keep. The passphrase opens that of the state, whose seed opens those of etcd.
import { createDecipheriv, createHash, createHmac, pbkdf2Sync, randomBytes, scryptSync } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import { z } from "zod";
import { parsedAs } from "../../model/common/json";
import { decrypt, encrypt } from "../system/encrypted-text";

const envelope = z.object({ format: z.literal(1), salt: z.string(), body: z.string() });
const HMAC_BYTES = 32;
/** OpenSSL starts with `Salted__` and 8 bytes of salt. */
const [SALT_START, SALT_END] = [8, 16];

function keyOf(passphrase: string, salt: string): Buffer {
  return scryptSync(passphrase, salt, 32, { N: 2 ** 17, maxmem: 2 ** 28 });
}

export function encryptState(text: string, passphrase: string): string {
  const salt = randomBytes(16).toString("hex");
  return JSON.stringify({ format: 1, salt, body: encrypt(gzipSync(text).toString("base64"), keyOf(passphrase, salt)) });
}

/** Undefined if it has another passphrase, or is damaged. */
export function decryptState(copy: string, passphrase: string): string | undefined {
  const found = parsedAs(envelope, copy);
  const packed = found && decrypt(found.body, keyOf(passphrase, found.salt));
  return packed && gunzipSync(Buffer.from(packed, "base64")).toString();
}

/** What artifacts/backup/send-copy.py wrote. Undefined if it has another key, or is damaged. */
export function decryptControlPlane(copy: Buffer, key: string): { survey: string; archive: Buffer } | undefined {
  const signed = copy.subarray(0, -HMAC_BYTES);
  const hmac = createHmac("sha256", createHash("sha256").update(`hmac ${key}`).digest());
  if (!hmac.update(signed).digest().equals(copy.subarray(-HMAC_BYTES))) return undefined;
  const derived = pbkdf2Sync(key, signed.subarray(SALT_START, SALT_END), 10_000, 48, "sha256");
  const cipher = createDecipheriv("aes-256-ctr", derived.subarray(0, 32), derived.subarray(32));
  const plain = gunzipSync(cipher.update(signed.subarray(SALT_END)));
  const end = plain.indexOf("\n");
  return { survey: plain.toString("utf8", 0, end), archive: plain.subarray(end + 1) };
}
