import type { KubeClient } from "../../adapters/kube/client";
import { findLeftovers, remainingLeftovers } from "../../adapters/kube/legacy-exposure";
import { builtInPhase } from "../../components/catalogue";
import { LOG_LABELS } from "../../components/phases/monitoring/collector-config";
import { PHASE_LABEL, type ObjectRef } from "../../model/phase/kube-object";
import { ownObjects } from "../../model/phase/plan-contents";
import { topologyOf } from "../support/topology";

const planOf = (file: object = {}) => builtInPhase("monitoring").plan(topologyOf({ layers: ["monitoring"], ...file }));
const isShipper = ({ kind, metadata }: any) => kind === "DaemonSet" && metadata.name === "log-shipper";
const specOf = (file?: object): any => ownObjects(planOf(file)).find(isShipper)?.spec;

test("Loki indexes the shipper's labels, and does so before the shipper starts", () => {
  const steps: any[] = [...planOf().steps];
  const [chart, wait, shipper] = steps.slice(steps.findIndex(({ source }) => source === "loki"));
  expect(chart.values.loki.limits_config).toMatchObject({
    allow_structured_metadata: true,
    otlp_config: { resource_attributes: { attributes_config: [{ action: "index_label", attributes: LOG_LABELS }] } },
  });
  expect(wait).toMatchObject({ kind: "wait", checks: [{ kind: "rollout", object: { name: "loki" } }] });
  expect(shipper.objects.some(isShipper)).toBe(true);
});

test("the shipper has no token, writes to one folder of the node, and never runs twice there", () => {
  const { template, updateStrategy } = specOf();
  const { containers, volumes, securityContext, automountServiceAccountToken } = template.spec;
  const written = containers[0].volumeMounts.filter(({ readOnly }) => !readOnly).map(({ name }) => name);
  expect(volumes.flatMap(({ name, hostPath }) => (written.includes(name) && hostPath?.path) || [])).toEqual([
    "/var/lib/nestor/log-shipper",
  ]);
  expect(automountServiceAccountToken).toBe(false);
  expect(securityContext).toMatchObject({ runAsUser: 0, runAsNonRoot: false });
  expect(updateStrategy.rollingUpdate.maxSurge).toBe(0);
});

test("`sizes` sets its limit and Go's, and it goes with Loki", () => {
  const [{ resources, env }] = specOf({ sizes: { "log-shipper": { memory: "1000MiB" } } }).template.spec.containers;
  expect(resources.limits.memory).toBe("1000Mi");
  expect(env).toContainEqual({ name: "GOMEMLIMIT", value: String(800 * 2 ** 20) });
  expect(specOf({ without: ["loki"] })).toBeUndefined();
});

describe("the original's Promtail", () => {
  const cluster = (status?: object, labels?: object) =>
    ({
      list: async () => [],
      get: async ({ resource, name }: ObjectRef) =>
        name === "promtail" ? { metadata: { uid: resource, labels } } : status && { status },
    }) as unknown as KubeClient;

  test.each([
    [undefined, 0],
    [{ desiredNumberScheduled: 0, numberReady: 0 }, 0],
    [{ desiredNumberScheduled: 3, numberReady: 2 }, 0],
    [{ desiredNumberScheduled: 3, numberReady: 3 }, 5],
  ])("beside a shipper at %j has %i objects to remove", async (status, count) => {
    expect(await remainingLeftovers(cluster(status), await findLeftovers(cluster()))).toHaveLength(count);
  });

  test("is left to the engine once a phase has it", async () => {
    expect(await findLeftovers(cluster(undefined, { [PHASE_LABEL]: "monitoring" }))).toEqual([]);
  });
});
