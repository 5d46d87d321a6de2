import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { withFileLock } from "../../adapters/system/files";
import { scenariosOf } from "../../cli/trials/scenarios";
import { Trial } from "../../cli/trials/trial";
import { TRIAL } from "../../components/bricks/trial-web";
import { Refusal } from "../../model/common/errors";
import { topologyOf } from "../support/topology";

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-trials-"));
const topology = topologyOf({ layers: ["dataops"], network: { egress_probe: "none" } });
// It has no cluster, and neither test gets as far as needing one.
const trial: Trial = Reflect.construct(Trial, [{ name: "lab", topology, folder }, {}]);

beforeAll(() => jest.spyOn(console, "error").mockImplementation());
afterEach(() => jest.useRealTimers());
afterAll(() => fs.rmSync(folder, { recursive: true }));

test("a proof that skips itself is no pass", async () => {
  const egress = scenariosOf(topology).find(({ name }) => name === "dataops/prove-egress");
  expect(await egress?.prove(trial)).toEqual({
    status: "skip",
    detail: "egress is not proved, since `network.egress_probe` is none",
  });
});

test("a second trial is refused once it has waited for the first in vain", async () => {
  await withFileLock(path.join(folder, TRIAL), async () => {
    jest.useFakeTimers({ doNotFake: ["Date", "setImmediate", "nextTick"] });
    let outcome: unknown;
    trial
      .withWeb({ onClaim: false }, async () => "ran")
      .then(
        (result) => (outcome = result),
        (error) => (outcome = error),
      );
    while (!outcome) {
      jest.runOnlyPendingTimers();
      await new Promise(setImmediate);
    }
    jest.useRealTimers();
    expect(outcome).toBeInstanceOf(Refusal);
    expect(String(outcome)).toContain("another trial is running on lab");
  });
});
