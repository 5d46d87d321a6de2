// What only the whole platform can show of its images, its namespaces and its passwords.
import { clusterOf } from "../../adapters/kube/credentials";
import { readKey } from "../../adapters/kube/keys";
import { withForwardedPort } from "../../adapters/kube/port-forwards";
import { beyondBaseline, ENFORCE } from "../../model/cluster/pod-security";
import { imagesIn } from "../../model/phase/plan-contents";
import { isInRegistry } from "../../model/phase/recipes";
import type { Bench } from "./mounted";
import { succeeds } from "./project";

const kubectlOf = ({ project, name }: Bench) => clusterOf(project.stack(name));

/** The stack has `mlflow`. */
export function shippingChecks(bench: () => Bench) {
  test("every image that nestor built is mounted by its digest", async () => {
    const kubectl = await kubectlOf(bench());
    // A test applies the workloads of `trial` by hand.
    const selector = "nestor/phase,nestor/phase!=trial";
    const built = imagesIn(await kubectl.list("deployment.apps,cronjob.batch", { selector })).filter(isInRegistry);
    expect(built).toContainEqual(expect.stringContaining("/mlflow:"));
    expect(built.filter((image) => !/@sha256:[0-9a-f]{64}$/.test(image))).toEqual([]);
  });

  test("each of the platform's namespaces has a level, and only one that has to is privileged", async () => {
    const kubectl = await kubectlOf(bench());
    const [namespaces, pods] = [
      await kubectl.list("namespace", { selector: "nestor/phase" }),
      await kubectl.list("pod"),
    ];
    const needing = pods.filter((pod) => beyondBaseline(pod).length > 0).map(({ metadata }) => metadata.namespace);
    // The pods that need it there have ended, or may be left out.
    const needsMore = (name: string) => needing.includes(name) || /-builds$|^(local-path|monitoring)/.test(name);
    expect(namespaces.map(({ metadata: { name, labels } }) => [name, labels?.[ENFORCE]])).toEqual(
      namespaces.map(({ metadata: { name } }) => [name, needsMore(name) ? "privileged" : "baseline"]),
    );
  });

  test(
    "once MLflow's password is rotated, PostgreSQL refuses the old one, and MLflow still serves",
    () => expectDatabasePasswordToRotate(bench()),
    600_000,
  );
}

export async function expectDatabasePasswordToRotate(bench: Bench) {
  const kubectl = await kubectlOf(bench);
  const password = () =>
    readKey(kubectl, { resource: "secret", namespace: "postgres", name: "pg-role-mlflow" }, "password");
  const logIn = (input: string) => {
    const psql = 'PGPASSWORD=$(cat) psql -h pg-rw -U mlflow -Atc "select current_user"';
    return kubectl.attempt(
      ["exec", "-i", "-n", "postgres", "service/pg-rw", "-c", "postgres", "--", "sh", "-c", psql],
      { input },
    );
  };
  const old = await password();
  await succeeds(bench.nestor("secrets", "rotate", "pg-role-mlflow", "--yes"));
  expect((await logIn(old)).stderr).toContain("password authentication failed");
  expect((await logIn(await password())).stdout.trim()).toBe("mlflow");
  const created = await withForwardedPort(
    kubectl,
    { namespace: "mlflow", target: "service/mlflow", port: 5000 },
    async (port) => {
      const request = { method: "POST", headers: { "content-type": "application/json" }, body: '{"name":"rotated"}' };
      return (await fetch(`http://127.0.0.1:${port}/api/2.0/mlflow/experiments/create`, request)).text();
    },
  );
  expect(created).toContain("experiment_id");
}
