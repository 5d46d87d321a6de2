export const CNPG_API = "postgresql.cnpg.io/v1";
export const CLUSTER = { namespace: "postgres", name: "pg" };
export const OPERATOR = { namespace: "cnpg-system", name: "cnpg-controller-manager" };
