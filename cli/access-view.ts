import { listed, needsForward, type Access, type Secret } from "../adapters/kube/access";
import { IDLE_MINUTES, TUNNEL_HOST } from "../adapters/hosts/tunnel";
import { clusterHostOf } from "../model/contract";
import { loginHintOf } from "../model/contract/login";
import { isFault } from "../model/contract/verdicts";
import { colors } from "./colors";
import { columns } from "./text";

export type Secrets = ReadonlyMap<string, Secret | undefined>;

const PAINT = {
  match: colors.green,
  drift: colors.yellow,
  missing: colors.red,
  extra: colors.magenta,
  undeclared: colors.dim,
};

function place(endpoint: Access): string {
  if (endpoint.address) return listed(endpoint).url ?? "";
  return endpoint.served ? colors.dim(`${clusterHostOf(endpoint)}:${endpoint.port}`) : "-";
}

function login(endpoint: Access, stack: string): string {
  const hint = loginHintOf(endpoint, stack);
  return hint.login ?? hint.credential ?? "unknown";
}

function secretRows(secrets: Secrets): string[][] {
  return [...secrets].map(([id, secret]) => [
    id,
    secret?.login ?? "",
    secret?.value ?? colors.red("not in the cluster"),
  ]);
}

function advice(stack: string, endpoints: readonly Access[], secrets: Secrets | undefined): string[] {
  const hints: [boolean, string][] = [
    [endpoints.some(isFault), `To fix: nestor up -s ${stack}`],
    [
      !secrets && endpoints.some((endpoint) => loginHintOf(endpoint, stack).secretCommand),
      `To see passwords: nestor access -s ${stack} --passwords`,
    ],
    [
      endpoints.some(({ tunnelled }) => tunnelled),
      `Addresses on ${TUNNEL_HOST} go through SSH, until it has been idle for ${IDLE_MINUTES} min. This command opens them again.`,
    ],
    [endpoints.some(needsForward), `To reach the rest from this machine: nestor access -s ${stack} --forward`],
  ];
  return hints.filter(([applies]) => applies).map(([, hint]) => colors.dim(hint));
}

export function accessText(stack: string, endpoints: readonly Access[], secrets?: Secrets): string {
  if (endpoints.length === 0)
    return `The stack ${stack} has no endpoint. Add a layer, such as portal, to its topology.`;
  const rows = endpoints.map((endpoint, index) => [
    index > 0 && endpoint.layer === endpoints[index - 1]?.layer ? "" : (endpoint.layer ?? "other"),
    endpoint.id,
    PAINT[endpoint.verdict](endpoint.verdict),
    place(endpoint),
    login(endpoint, stack),
  ]);
  const remarks = endpoints.flatMap(({ id, verdict, detail, unreachable }) => [
    ...(verdict === "match" ? [] : [`${id}: ${detail}`]),
    ...(unreachable ? [`${id}: Its port does not answer from this machine.`] : []),
  ]);
  return [
    columns(["LAYER", "ENDPOINT", "VERDICT", "ADDRESS", "LOGIN"], rows),
    secrets &&
      (secrets.size > 0
        ? columns(["ENDPOINT", "LOGIN", "SECRET"], secretRows(secrets))
        : "No endpoint has a password."),
    remarks.join("\n"),
    advice(stack, endpoints, secrets).join("\n"),
  ]
    .filter(Boolean)
    .join("\n\n");
}
