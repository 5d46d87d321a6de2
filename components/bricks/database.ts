// What a client of the shared PostgreSQL needs.
import { image } from "../../model/upstream/images";
import { generatedSecret } from "../../model/phase/placeholders";
import type { Topology } from "../../model/topology/types";
import { LOCKED_DOWN, type Container } from "./workload";

export const POSTGRES = { host: "pg-rw.postgres", port: 5432 };

/** Every copy of a password comes from here, so none can drift. */
export function passwordOf(role: string): string {
  return generatedSecret(`pg-role-${role}`);
}

/** An init container that spares its pod a crash loop while the database is away. */
export function waitForDatabase(topology: Topology): Container {
  const ready = `pg_isready --host ${POSTGRES.host} --port ${POSTGRES.port} --username postgres`;
  return {
    name: "wait-for-db",
    image: image(topology, "wait-for-db"),
    command: ["sh", "-c", `until ${ready}; do sleep 2; done`],
    securityContext: { ...LOCKED_DOWN, runAsNonRoot: true, runAsUser: 999 },
  };
}

export const CNPG_API = "postgresql.cnpg.io/v1";
export const CLUSTER = { namespace: "postgres", name: "pg" };
export const OPERATOR = { namespace: "cnpg-system", name: "cnpg-controller-manager" };
