import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";

const CIPHER = "aes-256-gcm";

export function encrypt(text: string, key: Buffer): string {
  const nonce = randomBytes(12);
  const cipher = createCipheriv(CIPHER, key, nonce);
  const body = Buffer.concat([cipher.update(text), cipher.final()]);
  return [nonce, cipher.getAuthTag(), body].map((part) => part.toString("base64")).join(".");
}

/** Undefined if it was encrypted with another key, or is damaged. */
export function decrypt(text: string, key: Buffer): string | undefined {
  const [nonce, tag, body] = text.split(".").map((part) => Buffer.from(part, "base64")) as [Buffer, Buffer, Buffer];
  try {
    const cipher = createDecipheriv(CIPHER, key, nonce).setAuthTag(tag);
    return Buffer.concat([cipher.update(body), cipher.final()]).toString();
  } catch {
    return undefined;
  }
}
