import fs from "node:fs";
import { messageOf, UsageError } from "../model/common/errors";

export function passwordIn(file: string, flag: string): string {
  try {
    const [password] = fs.readFileSync(file, "utf8").split(/\r?\n/);
    if (!password) throw new Error("its first line is empty");
    return password;
  } catch (error) {
    throw new UsageError(`${flag}: cannot read a password from ${file} (${messageOf(error)}).`);
  }
}

/** `flag` names the file that stands in for the question where there is no terminal. */
export async function askPassword(what: string, flag: string): Promise<string> {
  if (!process.stdin.isTTY || !process.stderr.isTTY) {
    throw new UsageError(`${what} is needed, and there is no terminal to ask on: add ${flag} FILE.`);
  }
  const { default: prompts } = await import("prompts");
  const { password } = await prompts({ type: "invisible", name: "password", message: what, stdout: process.stderr });
  if (typeof password !== "string" || !password) throw new UsageError("No password was given.");
  return password;
}
