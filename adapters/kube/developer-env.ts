import path from "node:path";
import { clusterHostOf, endpointSpecs } from "../../model/contract";
import { developerVariables, envFileText, isEnvFile } from "../../model/contract/env-file";
import { messageOf, NestorError, Refusal } from "../../model/common/errors";
import { allPhases } from "../../model/phase/registry";
import { readSecret, type Access } from "./access";
import { writeAtomically } from "../system/files";
import { isReplaceable } from "../system/user-file";
import { readKey } from "./keys";
import type { Kubectl } from "./kubectl";
import type { Stack } from "../stack";

function refuseForeignEnv({ topology }: Stack, file: string): void {
  const endpoints = allPhases().flatMap((phase) => phase.endpoints?.(topology) ?? []);
  const names = endpoints.flatMap(({ variables, loginVariables }) => Object.keys({ ...variables, ...loginVariables }));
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
  warn: (text: string) => void,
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
    const spec = specs.find(({ id }) => id === endpoint.id);
    // A stack that was adopted or mounted before it had the proxy asks for no password yet.
    const hasLogin = spec?.loginVariables && (await readSecret(kubectl, endpoint));
    const templates = { ...spec?.variables, ...(hasLogin && spec.loginVariables) };
    const place = spec?.token;
    const password = Object.values(templates).join().includes("{password}")
      ? (await readSecret(kubectl, endpoint))?.value
      : "";
    if (password === undefined) {
      throw new NestorError(
        `The password of ${endpoint.id} is gone, so ${file} was not written. Run \`nestor up -s ${stack.name}\`.`,
      );
    }
    const address = endpoint.address ?? { host: clusterHostOf(endpoint), port: endpoint.port };
    const secret = place && { resource: "secret", namespace: endpoint.namespace, name: place.secret };
    // Its phase may be held, or kept at its version, since before it had one. The other variables are still of use.
    if (secret && !(await kubectl.get(secret, { metadataOnly: true }))) {
      warn(
        `${endpoint.id} has no token yet, so ${Object.keys(templates).join(", ")} is left out. \`nestor up\` makes it.`,
      );
      continue;
    }
    const token = secret && (await readKey(kubectl, secret, place.key));
    Object.assign(variables, developerVariables(templates, address, password, token));
  }
  try {
    writeAtomically(path.resolve(file), envFileText(stack.name, variables), 0o600);
  } catch (error) {
    throw new NestorError(`Cannot write ${file}: ${messageOf(error)}. Name a file in a folder that you can write to.`);
  }
  return present.filter(({ address }) => !address).map(({ id }) => id);
}
