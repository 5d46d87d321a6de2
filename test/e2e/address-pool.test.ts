import { readPool, readPoolNamesakes } from "../../adapters/cluster/observe";
import { setAddressPool } from "../../adapters/cluster/settings";
import { eventually } from "../../adapters/system/wait";
import { POOL_RESOURCES, poolIsCurrent, poolObjects } from "../../model/cluster/address-pool";
import { refOf } from "../../model/phase/kube-object";
import { startApiServer, type ApiServer } from "../support/api-server";
import { topologyOf } from "../support/topology";

jest.setTimeout(120_000);

const tuningWith = (...addressPool: string[]) => ({ ...topologyOf().tuning, addressPool });
const [pool, policy] = poolObjects(tuningWith("192.0.2.64/28"));
const kinds = async () => (await readPoolNamesakes(server.kubectl)).map(({ kind }) => kind);
let server: ApiServer;

/** As `up` does it. */
async function converge(...ranges: string[]) {
  const hosts: any = { settings: { cni: "cilium", tuning: tuningWith(...ranges) }, record: {} };
  const view = { ...hosts, pool: await readPool(server.kubectl, hosts) };
  if (!poolIsCurrent(hosts.settings.tuning, view.pool))
    await setAddressPool({ kubectl: server.kubectl, progress() {} } as never, view);
}

beforeAll(async () => {
  server = await startApiServer();
  const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
  await server.apply(
    ...[pool!, policy!].map(({ apiVersion, kind }, at) => ({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: POOL_RESOURCES[at]! },
      spec: {
        group: "cilium.io",
        names: { kind, plural: POOL_RESOURCES[at]!.split(".")[0] },
        scope: "Cluster",
        versions: [{ name: apiVersion.split("/")[1], served: true, storage: true, schema }],
      },
    })),
  );
  // New kinds are served a moment after they are defined.
  await eventually("the new kinds", 60, () => server.apply(pool!));
});

afterAll(() => server?.stop());

test("another's pool of the same name is neither deleted nor taken over", async () => {
  await converge();
  await expect(converge("192.0.2.32/28")).rejects.toThrow("did not create: ciliumloadbalancerippool nestor");
  expect(await readPoolNamesakes(server.kubectl)).toMatchObject([{ spec: pool!.spec }]);
  await server.kubectl.delete(refOf(pool!));
});

test("nestor's own goes with its key, even once it was edited, and another's policy stays", async () => {
  await converge("192.0.2.32/28");
  expect(await kinds()).toEqual([pool!.kind, policy!.kind]);
  await server.kubectl.patch(refOf(pool!), { spec: pool!.spec });
  await server.kubectl.delete(refOf(policy!));
  await server.apply(policy!);
  await converge();
  expect(await kinds()).toEqual([policy!.kind]);
});
