import type { Finding } from "./verdicts";

export const TOKEN_HOURS = 8;

export interface LoginHint {
  /** The user name. */
  readonly login?: string;
  readonly credential?: "password" | "token" | "bucket keys" | "none";
  /** Prints the secret. */
  readonly secretCommand?: string;
}

/** How to get in, with no secret in it. Empty for a Service that the contract does not know. */
export function loginHintOf({ auth, namespace }: Pick<Finding, "auth" | "namespace">, stack: string): LoginHint {
  const kubectl = `nestor kubectl -s ${stack}`;
  switch (auth?.kind) {
    case "password":
      return {
        login: auth.login,
        credential: "password",
        secretCommand: `${kubectl} get secret ${auth.secret} -n ${namespace} -o jsonpath='{.data.${auth.key}}' | base64 -d`,
      };
    case "token":
      return {
        credential: "token",
        secretCommand: `${kubectl} create token ${auth.serviceAccount} -n ${namespace} --duration ${TOKEN_HOURS}h`,
      };
    case "bucket-keys":
      return { credential: "bucket keys" };
    case "none":
      return { credential: "none" };
    case undefined:
      return {};
  }
}
