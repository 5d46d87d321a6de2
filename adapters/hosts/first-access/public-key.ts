import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import { readText } from "../../system/user-file";
import { driverOf } from "../../machines/driver";
import { attempt } from "../../system/process";
import type { Stack } from "../../stack";

const PUBLIC_KEY = /^(ssh-|ecdsa-|sk-)[\w@.-]+ [\w+/]+=*( .*)?$/;

/** The line for authorized_keys: from `given`, or else that of the key with which nestor will log in to the node. */
export async function publicKeyFor(stack: Stack, node: string, given?: string): Promise<string> {
  const { key } = await (await driverOf(stack)).sshRoute(stack, node);
  const privateKey = key ? path.resolve(stack.root, key) : path.join(os.homedir(), ".ssh", "id_ed25519");
  const file = given ?? `${privateKey}.pub`;
  const derived = async (): Promise<string> =>
    given ? "" : (await attempt("ssh-keygen", ["-y", "-P", "", "-f", privateKey])).stdout;
  const line = (fs.existsSync(file) ? readText(file) : await derived()).trim();
  if (PUBLIC_KEY.test(line)) return line;
  throw new NestorError(
    `${file} ${line ? "does not hold one public key" : "is missing or empty"}. ` +
      "Name yours with --public-key, or make one with `ssh-keygen -t ed25519`.",
  );
}
