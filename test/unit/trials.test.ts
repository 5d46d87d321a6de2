import { scenariosOf } from "../../cli/trials/scenarios";
import { Trial } from "../../cli/trials/trial";
import { topologyOf } from "../support/topology";

const topology = topologyOf({ layers: ["dataops"], network: { egress_probe: "none" } });
// It has no cluster, and the test does not get as far as needing one.
const trial: Trial = Reflect.construct(Trial, [{ name: "lab", topology }, {}]);

beforeAll(() => jest.spyOn(console, "error").mockImplementation());

test("a check that skips itself is no pass", async () => {
  const egress = scenariosOf(topology).find(({ name }) => name === "dataops/prove-egress");
  expect(await egress?.verify(trial)).toEqual({
    status: "skip",
    detail: "egress is not verified, since `network.egress_probe` is none",
  });
});
