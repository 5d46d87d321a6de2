// What operators make at run time from the objects that we apply. No render shows it, so it is read from their docs.
import { GITEA } from "../../phase/gitea";
import type { KubeObject } from "../../phase/kube-object";
import { fieldAt } from "../objects";
import { allPhases } from "../../phase/registry";

type Labels = Readonly<Record<string, string>>;
type Products = (name: string, object: KubeObject) => KubeObject[];

const NAME = "app.kubernetes.io/name";

export function made(apiVersion: string, kind: string, name: string, body: object): KubeObject {
  return { apiVersion, kind, metadata: { name }, ...body };
}

export function secret(name: string, ...keys: readonly string[]): KubeObject {
  return made("v1", "Secret", name, { data: Object.fromEntries(keys.map((key) => [key, ""])) });
}

export function service(name: string, port: number): KubeObject {
  return made("v1", "Service", name, { spec: { ports: [{ port }] } });
}

export function workload(kind: string, name: string, labels: Labels, ...ports: number[]): KubeObject {
  const containers = [{ name: "main", ports: ports.map((containerPort) => ({ containerPort })) }];
  return made("apps/v1", kind, name, { spec: { template: { metadata: { labels }, spec: { containers } } } });
}

/** By kind, or by kind and name. A phase adds to them with its `products`. */
const PRODUCTS: Readonly<Record<string, Products>> = {
  Namespace: (namespace) => [
    { ...made("v1", "ConfigMap", "", { data: { "ca.crt": "" } }), metadata: { namespace, name: "kube-root-ca.crt" } },
  ],
  Certificate: (_, object) => [secret(String(fieldAt(object, "spec", "secretName")), "tls.crt", "tls.key", "ca.crt")],
  Prometheus: (name) => [workload("StatefulSet", `prometheus-${name}`, { [NAME]: "prometheus" }, 9090)],
  Alertmanager: (name) => [workload("StatefulSet", `alertmanager-${name}`, { [NAME]: "alertmanager" }, 9093)],
  Cluster: (name) => [
    ...["rw", "ro"].map((role) => service(`${name}-${role}`, 5432)),
    workload("StatefulSet", name, { "cnpg.io/cluster": name }, 5432, 9187),
  ],
  // A task of `gitops` has Gitea make the two tokens.
  "Deployment gitea": () => [secret(GITEA.pushSecret, "password")],
  "Deployment argocd-server": () => [
    secret("argocd-initial-admin-secret", "password"),
    secret(GITEA.argocdSecret, "password"),
    made("argoproj.io/v1alpha1", "AppProject", "default", {}),
  ],
  "Deployment argocd-redis": () => [secret("argocd-redis", "auth")],
};

export function productsOf(object: KubeObject): KubeObject[] {
  const { name, namespace } = object.metadata;
  const declared = allPhases().find(({ products }) => products?.[object.kind])?.products ?? PRODUCTS;
  const products = (declared[object.kind] ?? PRODUCTS[`${object.kind} ${name}`])?.(name, object) ?? [];
  return products.map((product) => ({ ...product, metadata: { namespace, ...product.metadata } }));
}
