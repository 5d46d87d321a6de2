// What a plan reads of versions, on a real API server.
import { removedApisIn } from "../../model/cluster/removed-apis";
import { startApiServer, type ApiServer } from "../support/api-server";

jest.setTimeout(300_000);

let server: ApiServer;

beforeAll(async () => {
  server = await startApiServer({ runtimeConfig: "networking.k8s.io/v1beta1=true" });
});

afterAll(async () => {
  await server?.stop();
});

test("an API that is called is named before the minor that removes it, and no sooner", async () => {
  await server.kubectl.raw("/apis/networking.k8s.io/v1beta1/servicecidrs");
  await server.kubectl.raw("/api/v1/endpoints");
  const metrics = await server.kubectl.raw("/metrics");
  expect(removedApisIn(metrics, "1.35.4")).toEqual([]);
  expect(removedApisIn(metrics, "1.37.2")).toEqual([
    expect.stringMatching(/calls servicecidrs in networking.k8s.io\/v1beta1, which Kubernetes 1.3[67] removes/),
    expect.stringContaining("audit log"),
  ]);
});
