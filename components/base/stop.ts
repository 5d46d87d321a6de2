import * as pulumi from "@pulumi/pulumi";
import { tellError } from "../../adapters/engine/run-folder";
import { NestorError } from "../../model/common/errors";

/** Pulumi prints a stack trace for every error but its own RunError. */
export async function stopping<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    tellError(error);
    if ((error as NodeJS.ErrnoException).code === "ENOSPC")
      throw new pulumi.RunError("There is no space left on this machine's disk. Make room, and run this again.");
    throw error instanceof NestorError ? new pulumi.RunError(error.message) : error;
  }
}
