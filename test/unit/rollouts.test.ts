import { isHealthy } from "../../components/bricks/waits";
import { imagesOf } from "../../model/phase/plan-contents";
import { classifyHealth } from "../../model/verdicts/health/objects";
import { mayBeBuilding, obstacleOf, obstacleOfPod, Patience } from "../../model/verdicts/health/obstacles";

const NOW = Date.parse("2026-06-01T12:00:00Z");
const ago = (seconds: number) => new Date(NOW - seconds * 1000).toISOString();
const live = (apiVersion: string, kind: string, body: object = {}, metadata: object = {}): any => ({
  apiVersion,
  kind,
  metadata: { name: "a", namespace: "n", uid: kind, generation: 2, creationTimestamp: ago(3600), ...metadata },
  ...body,
});
const apps = (kind: string, spec: object, status: object, metadata?: object) =>
  live("apps/v1", kind, { spec, status: { observedGeneration: 2, ...status } }, metadata);
const conditions = (...pairs: string[]) => ({
  conditions: pairs.map((pair) => ({ type: pair.split("=")[0], status: pair.split("=")[1] })),
});
const widget = (status?: object, metadata?: object) => live("example.org/v1", "Widget", { status }, metadata);
const pod = (waiting?: object, metadata: object = {}, container: object = {}, spec: object = {}) => {
  const containerStatuses = [
    { name: "main", image: "registry:80/a:1", ready: false, state: { waiting }, ...container },
  ];
  return live("v1", "Pod", { spec, status: { phase: "Pending", containerStatuses } }, metadata);
};
const ownedBy = (uid: string) => ({ ownerReferences: [{ uid }] });
const MISSING = { reason: "ErrImagePull", message: "failed to resolve reference: registry:80/a:1: not found" };
const CRASHING = { reason: "CrashLoopBackOff" };
const crashed = { lastState: { terminated: { exitCode: 3 } } };

const three = { replicas: 3, readyReplicas: 3, updatedReplicas: 1 };
const partition = (at: number) => ({ replicas: 3, updateStrategy: { rollingUpdate: { partition: at } } });
test.each([
  ["a Deployment of no replica", apps("Deployment", { replicas: 0 }, {}), "ok"],
  ["one whose last pod has yet to go", apps("Deployment", { replicas: 0 }, { replicas: 1 }), "fail"],
  ["a DaemonSet that matches no node", apps("DaemonSet", {}, { desiredNumberScheduled: 0 }), "ok"],
  ["one that its controller has not seen", apps("DaemonSet", {}, { observedGeneration: undefined }), "fail"],
  ["a StatefulSet updated down to its partition", apps("StatefulSet", partition(2), three), "ok"],
  ["one that has yet to reach it", apps("StatefulSet", partition(1), three), "fail"],
  ["one that is updated by hand", apps("StatefulSet", { updateStrategy: { type: "OnDelete" } }, {}), "ok"],
  ["a suspended Job", live("batch/v1", "Job", { spec: { suspend: true } }), "ok"],
  ["a running Job", live("batch/v1", "Job", { status: { active: 1 } }), "fail"],
  ["a Pod that has succeeded", live("v1", "Pod", { status: { phase: "Succeeded" } }), "ok"],
  ["a Pod that is not Ready", pod(), "fail"],
  ["a claim that waits for a pod", live("v1", "PersistentVolumeClaim", { status: { phase: "Pending" } }), "ok"],
  ["a claim that has lost its volume", live("v1", "PersistentVolumeClaim", { status: { phase: "Lost" } }), "fail"],
  ["a custom object with no status", widget(), "ok"],
  ["one that is Ready", widget(conditions("Ready=True")), "ok"],
  ["one that is not", widget(conditions("Ready=Unknown")), "fail"],
  ["one that was Ready a change ago", widget({ ...conditions("Ready=True"), observedGeneration: 1 }), "fail"],
  ["one that is Reconciling", widget(conditions("Ready=True", "Reconciling=True")), "fail"],
  ["one that is Stalled", widget(conditions("Stalled=True")), "fail"],
])("the health of %s", (_, object, status) => {
  expect(classifyHealth(object, { now: NOW }).status).toBe(status);
});

test("a new custom object whose CRD has conditions gets a moment to report one", () => {
  const schema = { openAPIV3Schema: { properties: { status: { properties: { conditions: {} } } } } };
  const definition = live("v1", "CRD", { spec: { versions: [{ name: "v1", schema }] } });
  const at = (age: number) =>
    classifyHealth(widget(undefined, { creationTimestamp: ago(age) }), { definition, now: NOW });
  expect([at(2).status, at(60).status]).toEqual(["fail", "ok"]);
});

test("a workload that declares replicas must have pods, unless an autoscaler sets them", () => {
  const web = live("apps/v1", "Deployment", { spec: { replicas: 2 } });
  const scaler = live("keda.sh/v1alpha1", "ScaledObject", { spec: { scaleTargetRef: { name: "a" } } });
  expect([isHealthy(web), isHealthy(web, [scaler])].map((check) => "needsPods" in check)).toEqual([true, false]);
  expect(classifyHealth(apps("Deployment", { replicas: 0 }, {}), { needsPods: true, now: NOW }).status).toBe("fail");
  const versions = ["v1", "policy/v1", "rbac.authorization.k8s.io/v1", "gateway.networking.k8s.io/v1", "a.io/v1"];
  expect(versions.map((version) => isHealthy(live(version, "Thing")).kind).join()).toBe(
    "exists,exists,exists,healthy,healthy",
  );
});

test.each([
  ["an image that the registry lacks", pod(MISSING), "repeats"],
  [
    "a registry that is starting",
    pod({ ...MISSING, message: "dial tcp 10.0.0.1:80: connect: connection refused" }),
    "may-pass",
  ],
  ["a refused pull with no login", pod({ ...MISSING, message: "pull access denied" }), "repeats"],
  [
    "one with a login",
    pod({ ...MISSING, message: "pull access denied" }, {}, {}, { imagePullSecrets: [{}] }),
    "may-pass",
  ],
  [
    "a back-off that gives no cause",
    pod({ reason: "ImagePullBackOff", message: 'Back-off pulling image "a"' }),
    "unknown",
  ],
  [
    "a Secret that is not there yet",
    pod({ reason: "CreateContainerConfigError", message: 'secret "a" not found' }),
    "may-pass",
  ],
  ["a crash", pod(CRASHING, {}, crashed), "may-pass"],
  [
    "a command that the image lacks",
    pod({ reason: "RunContainerError", message: "executable file not found in $PATH" }),
    "repeats",
  ],
])("the outlook of %s", (_, troubled, outlook) => {
  expect(obstacleOfPod(troubled).outlook).toBe(outlook);
});

test("a container that went down with its node is starting, and has not crashed", () => {
  const lastState = { terminated: { exitCode: 255, reason: "Unknown" } };
  expect(obstacleOfPod(pod(undefined, {}, { lastState })).kind).toBe("starting");
});

test("an image of the cluster's registry is sought nowhere else, under either of its names", () => {
  const images = ["registry:80/a:1", "registry.registry.svc.cluster.local:80/a:1", "registry.k8s.io/pause:3"];
  expect(imagesOf({ steps: [], extraImages: images } as any)).toEqual(["registry.k8s.io/pause:3"]);
});

test("the pods of a revision that is being replaced hold nothing against a Deployment", () => {
  const revision = (number: string) => ({ annotations: { "deployment.kubernetes.io/revision": number } });
  const sets = ["1", "2"].map((uid) => apps("ReplicaSet", {}, {}, { uid, ...revision(uid), ...ownedBy("Deployment") }));
  const [web, bad] = [(number: string) => apps("Deployment", {}, {}, revision(number)), pod(MISSING, ownedBy("1"))];
  expect(obstacleOf(web("1"), [bad], sets)?.kind).toBe("image");
  expect(obstacleOf(web("2"), [bad], sets)).toBeUndefined();
});

test("a Job may be building the image, unless it needs that image too or has ended", () => {
  const job = (image: string, status?: object) =>
    live("batch/v1", "Job", { spec: { template: { spec: { containers: [{ image }] } } }, status }, { namespace: "ci" });
  const jobs = [job("builder"), job("registry:80/a:1"), job("builder", conditions("Complete=True"))];
  expect(jobs.map((one) => mayBeBuilding(pod(MISSING), [one]))).toEqual([true, false, false]);
});

describe("a StatefulSet's pod", () => {
  const member = (ordinal: number, revision: string, waiting?: object) => {
    const labels = { "controller-revision-hash": revision };
    return pod(waiting, { name: `a-${ordinal}`, labels, ...ownedBy("StatefulSet") }, waiting && crashed);
  };
  const set = (spec = {}) => apps("StatefulSet", spec, { currentRevision: "old", updateRevision: "new" });
  test.each([
    ["on a revision that was taken back is replaced", set(), [member(0, "bad", CRASHING)], ["replace"]],
    ["on the latest revision stays", set(), [member(0, "new", CRASHING)], []],
    ["stays while the latest revision fails too", set(), [member(0, "old", CRASHING), member(1, "new")], []],
    ["that may only be starting stays", set(), [member(0, "old")], []],
    ["below the partition stays", set(partition(1)), [member(0, "old", CRASHING)], []],
    ["that is updated by hand stays", set({ updateStrategy: { type: "OnDelete" } }), [member(0, "old", CRASHING)], []],
  ])("%s", (_, workload, pods, moves) => {
    expect(new Patience(true).moves(obstacleOf(workload, pods), NOW)).toEqual(moves);
  });
});

describe("a gate's patience", () => {
  const movesAt = (patience: Patience, troubled: any, ...seconds: number[]) =>
    seconds.map((second) => patience.moves(obstacleOfPod(troubled), NOW + second * 1000).join());
  const young = { creationTimestamp: ago(2) };

  test("a missing image is told at once, and given up on after one more pull", () => {
    expect(movesAt(new Patience(true), pod(MISSING, young), 0, 20, 33)).toEqual(["say", "", "give-up"]);
  });

  test("a crash is told once, and never given up on", () => {
    expect(movesAt(new Patience(true), pod(CRASHING, young, crashed), 0, 10, 20, 3000)).toEqual(["", "say", "", ""]);
  });

  test("an old failure to pull is tried again or waited out, since the image may have been pushed since", () => {
    expect(movesAt(new Patience(true), pod(MISSING), 0, 60)).toEqual(["say,replace", ""]);
    expect(movesAt(new Patience(false), pod(MISSING), 0, 300, 330)).toEqual(["say", "", "give-up"]);
  });
});
