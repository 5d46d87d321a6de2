import { readPassword } from "../adapters/system/user-file";
import { messageOf, UsageError } from "../model/common/errors";

export function passwordIn(file: string, flag: string): string {
  try {
    return readPassword(file);
  } catch (error) {
    throw new UsageError(`${flag}: ${messageOf(error)}`);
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
