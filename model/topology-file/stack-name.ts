import { UsageError } from "../common/errors";
import { quoted } from "./problem";

const SUFFIX = /(\.example)?\.ya?ml$/i;

export function isTopologyFileName(name: string): boolean {
  return SUFFIX.test(name);
}

export function isExampleFile(file: string): boolean {
  return SUFFIX.exec(file)?.[1] !== undefined;
}

export function stackNameOf(fileName: string): string {
  return fileName.replace(SUFFIX, "");
}

/** The name also serves as a Pulumi stack, a kubeconfig context and a folder. */
export function isStackName(name: string): boolean {
  return /^[a-z0-9][\w.-]{0,62}$/i.test(name) && !/\.\.|\.(ya?ml|example)$/i.test(name);
}

export function requireStackName(name: string): void {
  if (isStackName(name)) return;
  throw new UsageError(
    `${quoted(name)} can't name a stack. Use up to 63 letters, digits, dashes and underscores, with no folder or suffix.`,
  );
}
