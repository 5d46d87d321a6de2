import path from "node:path";
import { clusterHostOf, endpointSpecs } from "../../model/contract";
import { developerVariables, envFileText, isEnvFile } from "../../model/contract/env-file";
import { messageOf, NestorError, Refusal } from "../../model/common/errors";
import { allPhases } from "../../model/phase/registry";
import { readSecret, type Access } from "./access";
import { writeAtomically } from "../system/files";
import { isReplaceable } from "../system/user-file";
import type { Kubectl } from "./kubectl";
import type { Stack } from "../stack";

function refuseForeignEnv({ topology }: Stack, file: string): void {
  const endpoints = allPhases().flatMap((phase) => phase.endpoints?.(topology) ?? []);
  const names = endpoints.flatMap(({ variables = {} }) => Object.keys(variables));
  if (isReplaceable(file, (text) => isEnvFile(text, names))) return;
  throw new Refusal(
    `${file} has lines that nestor did not write, and they would be lost. Name another file, such as .env.nestor.`,
  );
}

/** Writes the env file, and returns the ids of the endpoints that it could only give an in-cluster name for. */
export async function writeDeveloperEnv(
  stack: Stack,
  kubectl: Kubectl,
  endpoints: readonly Access[],
  file: string,
): Promise<string[]> {
  refuseForeignEnv(stack, file);
  const specs = endpointSpecs(stack.topology).filter(({ variables }) => variables);
  const present = endpoints.filter(({ id, verdict }) => verdict !== "missing" && specs.some((spec) => spec.id === id));
  if (present.length === 0) {
    throw new NestorError(
      `The stack ${stack.name} runs nothing for an application to use, so ${file} was not written. ` +
        `Mount one of the layers ${[...new Set(specs.map(({ phase }) => phase))].join(", ")} first.`,
    );
  }
  const variables: Record<string, string> = {};
  for (const endpoint of present) {
    const templates = specs.find(({ id }) => id === endpoint.id)?.variables ?? {};
    const password = Object.values(templates).join().includes("{password}")
      ? (await readSecret(kubectl, endpoint))?.value
      : "";
    if (password === undefined) {
      throw new NestorError(
        `The password of ${endpoint.id} is gone, so ${file} was not written. Run \`nestor up -s ${stack.name}\`.`,
      );
    }
    const address = endpoint.address ?? { host: clusterHostOf(endpoint), port: endpoint.port };
    Object.assign(variables, developerVariables(templates, address, password));
  }
  try {
    writeAtomically(path.resolve(file), envFileText(stack.name, variables), 0o600);
  } catch (error) {
    throw new NestorError(`Cannot write ${file}: ${messageOf(error)}. Name a file in a folder that you can write to.`);
  }
  return present.filter(({ address }) => !address).map(({ id }) => id);
}
