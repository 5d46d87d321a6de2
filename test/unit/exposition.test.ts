// Who gets a password, which ports are refused, and where the nodes' ports answer.
import { auditOpenEndpoints } from "../../adapters/verdicts/audit/open-endpoints";
import { addonPlan } from "../../components/addons/plan";
import { unguardedEndpoints } from "../../components/base/preflight";
import { exposureOf } from "../../components/bricks/exposure";
import { ciliumHash, ciliumSettings, withConfinedPorts } from "../../model/cluster/cilium";
import { fatesOf } from "../../model/cluster/impact";
import { clusterSettings } from "../../model/cluster/kubeadm-settings";
import { nextMove } from "../../model/cluster/moves";
import { contractOf, endpointsOf } from "../../model/contract";
import { hasProxyLogin } from "../../model/contract/proxy";
import { exposureObstacle, ownPortObstacles, reportedAddresses } from "../../model/contract/public-ports";
import { judgeEndpoints } from "../../model/contract/verdicts";
import { imagesIn } from "../../model/phase/plan-contents";
import { classifyRollout, withoutLostNodes } from "../../model/verdicts/health/objects";
import { plainCiliumObjects } from "../../offline/cilium";
import { VIP, viewOf } from "../support/cluster-view";
import { problemsThrownBy, topologyOf } from "../support/topology";

/** Data alone: nothing here dials. */
const PUBLIC = "11.0.0.1";
const wiki = { name: "wiki", manifests: ["wiki.yaml"], uis: [{ service: "web" }] };

function prod(file: Record<string, unknown> = {}) {
  const nodes = [{ name: "cp1", roles: ["control", "worker"], address: "10.0.0.1" }];
  return topologyOf({ target_kind: "prod", nodes, layers: ["portal"], addons: [wiki], ...file });
}

describe("passwords", () => {
  const guarded = (topology = prod()) => contractOf(topology).flatMap((it) => (hasProxyLogin(it) ? it.id : []));

  test("on prod, the portal alone is exposed with no login", () => {
    const bare = contractOf(prod()).filter(({ exposed, auth }) => exposed && auth.kind === "none");
    expect(bare.map(({ id }) => id)).toEqual(["portal-ui"]);
    expect(guarded().join(" ")).toBe("mailpit-ui mailpit-smtp dagster-webserver marquez-web mlflow-tracking wiki.web");
  });

  test("`open` spares what it names, and a bench or a stack that exposes nothing has none", () => {
    const open = ["mailpit-ui", "mailpit-smtp", "marquez-web", "wiki.web"];
    expect(guarded(prod({ exposition: { open } }))).toEqual(["dagster-webserver", "mlflow-tracking"]);
    expect([...guarded(topologyOf({ addons: [wiki] })), ...guarded(prod({ exposition: { mode: "none" } }))]).toEqual(
      [],
    );
  });

  test("an add-on that is renamed keeps its proxy and its password", () => {
    const ofProxy = (addon: object, id: string) =>
      exposureOf(prod({ addons: [addon] }), id).objects.filter(({ metadata }) => metadata.name === "nestor-web");
    const before = ofProxy(wiki, "wiki.web");
    expect(before.map(({ kind }) => kind)).toEqual(expect.arrayContaining(["Secret", "DaemonSet"]));
    expect(ofProxy({ ...wiki, name: "docs", formerly: "wiki" }, "docs.web")).toEqual(before);
  });

  test.each(["portal-ui", "gitea-ui", "grafana-ui", "k8s-dashboard-ui"])("allow_from guards %s too", (id) => {
    expect(imagesIn(exposureOf(prod(), id).objects)).toEqual([]);
    const { objects } = exposureOf(prod({ exposition: { allow_from: "10.0.2.0/24, 10.0.3.7" } }), id);
    expect(objects[0]).toHaveProperty("spec.externalTrafficPolicy", "Local");
    expect(JSON.stringify(objects)).toMatch(/allow 10.0.2.0\/24;.*allow 10.0.3.7\/32;.*allow 10.0.0.1\/32;.*deny all;/);
  });
});

test.each([
  [{ exposition: { open: ["mlflow"] } }, "mlflow is no endpoint that is exposed"],
  [{ exposition: { open: ["gitea-ui"] } }, "has a login of its own"],
  [{ exposition: { allow_from: [] } }, "the list is empty"],
  [{ exposition: { allow_from: ["10.0.2.7/24"] } }, "Write 10.0.2.0/24"],
  [{ exposition: { allow_from: ["all; #"] } }, "an IPv4 range or address"],
  [{ addons: [{ ...wiki, uis: [{ service: "web", protocol: "https" }] }] }, "list wiki.web in exposition.open"],
])("%j is refused", (file, message) => {
  expect(JSON.stringify(problemsThrownBy(() => prod(file)))).toContain(message);
});

describe("public addresses", () => {
  const on = (address: string, file = {}, others?: string[]) =>
    exposureObstacle(prod(file), { node: "cp1", address, others });

  test("are refused until the file says who may come, unless nothing is exposed", () => {
    expect(on(PUBLIC)).toContain("exposition.allow_from");
    expect(on("10.0.0.1", {}, [PUBLIC])).toContain(PUBLIC);
    for (const address of ["10.0.0.1", "192.168.1.1", "100.64.0.1"]) expect(on(address)).toBeUndefined();
    expect(on(PUBLIC, { exposition: { allow_from: ["11.0.0.0/24"] } })).toBeUndefined();
    expect(on(PUBLIC, { exposition: { mode: "none" } })).toBeUndefined();
    expect(on(PUBLIC, { layers: [], addons: [] })).toBeUndefined();
  });

  test("a node that SSH can't read is judged by the file's address, and by those of its Node", () => {
    const topology = prod();
    const judge = (address: string, ofNode: string) => {
      const live: any = [{ metadata: { name: "cp1" }, status: { addresses: [{ address: ofNode }] } }];
      const others = reportedAddresses({ ...topology.nodes[0]!, address }, live);
      return exposureObstacle(topology, { node: "cp1", address: "10.0.0.1", others });
    };
    expect([judge(PUBLIC, "cp1"), judge("cp1.example.org", PUBLIC), judge("10.0.0.1", "cp1")]).toEqual([
      ...Array(2).fill(expect.stringContaining(`public address ${PUBLIC}`)),
      undefined,
    ]);
  });

  test("a node that the list would shut out is named", () => {
    const file = { exposition: { allow_from: ["10.0.2.0/24"] } };
    expect([on("10.0.0.1", file), on("10.0.0.2", file)]).toEqual([
      undefined,
      expect.stringContaining("private_address"),
    ]);
  });

  test("a chart's own port is refused where the list could not guard it, unless it is labelled as meant", () => {
    const object = (kind: string, spec: object, labels = {}) => ({
      apiVersion: "v1",
      kind,
      metadata: { name: "x", labels },
      spec,
    });
    const pods = (more = {}) => ({ template: { spec: { containers: [{ ports: [{ hostPort: 80 }] }], ...more } } });
    const open = [object("Service", { type: "NodePort" }), object("DaemonSet", pods())];
    const meant = [object("Service", { type: "NodePort" }, { "nestor/exposed": "x" }), object("Service", {})];
    const count = (address: string, allow_from?: string[]) =>
      ownPortObstacles(prod({ exposition: { allow_from } }), [{ node: "cp1", address }], [...open, ...meant]).length;
    expect([count(PUBLIC), count("10.0.0.1", ["10.0.2.0/24"])]).toEqual([2, 2]);
    expect([count("10.0.0.1"), count(PUBLIC, ["0.0.0.0/0"])]).toEqual([0, 0]);
  });

  test("a public VIP carries node ports only under allow_from", () => {
    const network = { control_plane_lb: { mode: "keepalived", vip: PUBLIC } };
    const vipOf = (exposition = {}) => clusterSettings(prod({ network, exposition }), undefined, PUBLIC).portsVip;
    expect([vipOf(), vipOf({ allow_from: ["10.0.2.0/24"] })]).toEqual([undefined, PUBLIC]);
  });
});

describe("the nodes' ports", () => {
  const running = ["cp1", "cp2", "cp3"];

  test("a bridge that leaves them open is put right, as the plan says", () => {
    const view = viewOf({ running, nodes: { cp2: { portAddresses: "" } } });
    expect([...fatesOf(view)]).toEqual([["cp2", ["confined"]]]);
    expect(nextMove(view)).toEqual({
      kind: "bridge",
      tables: { cp2: expect.stringContaining(`local 192.0.2.2,${VIP}\n`) },
    });
  });

  test("Cilium's agents are given their node's address and the VIP, unless the site has a list", () => {
    const view = viewOf({ running, file: { network: { cni: "cilium" } }, api: { ciliumHash: "earlier" } });
    const settings = ciliumSettings(view.topology, view.settings);
    const listing = (list: string) =>
      plainCiliumObjects(settings, "1.20.5").map((it) =>
        it.data ? { ...it, data: { "nodeport-addresses": list } } : it,
      );
    const objects = listing("");
    const { spec } = withConfinedPorts(objects, settings).find(({ kind }) => kind === "DaemonSet") as any;
    const [{ args, env }] = spec.template.spec.containers;
    expect(args).toEqual([`--nodeport-addresses=$(NESTOR_NODE_ADDRESS)/32,${VIP}/32`]);
    expect(env).toContainEqual({
      name: "NESTOR_NODE_ADDRESS",
      valueFrom: { fieldRef: { fieldPath: "status.hostIP" } },
    });
    const own = listing("10.0.0.0/24");
    expect(withConfinedPorts(own, settings)).toEqual(own);
    expect(fatesOf(view).get("cp1")).toEqual(["rewired"]);
    expect(fatesOf({ ...view, ciliumHash: ciliumHash(view) }).size).toBe(0);
  });
});

describe("a proxy that is not all there", () => {
  const node = (name: string, status = "True") => ({
    metadata: { name },
    status: { conditions: [{ type: "Ready", status }], addresses: [{ type: "InternalIP", address: `at-${name}` }] },
  });

  test("holds its gate back on a Ready node, and not on one that is down", () => {
    const counts = {
      desiredNumberScheduled: 2,
      currentNumberScheduled: 2,
      updatedNumberScheduled: 1,
      numberAvailable: 1,
    };
    const pods: any = { kind: "DaemonSet", metadata: {}, status: { observedGeneration: 1, ...counts } };
    const judge = (second: string) =>
      classifyRollout(withoutLostNodes(pods, [node("a"), node("b", second)] as any)).status;
    expect([judge("True"), judge("Unknown")]).toEqual(["fail", "ok"]);
  });

  test("shows as drift while the node port goes round it, and is linked to where it runs", () => {
    const judge = (spec: object) => {
      const names = ["web", "web-nodeport"];
      const metadata = (name: string) => ({ namespace: "wiki", name, labels: { "kubernetes.io/service-name": name } });
      const services = names.map((name) => ({
        metadata: metadata(name),
        spec: { ports: [{ port: 80, nodePort: 30080 }], ...spec },
      }));
      const slices = names.map((name) => ({ metadata: metadata(name), endpoints: [{ nodeName: "b" }] }));
      const findings = judgeEndpoints(endpointsOf(prod()), { services, slices, nodes: [node("a"), node("b")] } as any);
      const { verdict, nodeAddress } = findings.find(({ id }) => id === "wiki.web")!;
      return [verdict, nodeAddress?.hosts];
    };
    expect(judge({ selector: { app: "wiki" } })).toEqual(["drift", ["at-a", "at-b"]]);
    expect(judge({ selector: { app: "nestor-web" }, externalTrafficPolicy: "Local" })).toEqual(["match", ["at-b"]]);
  });

  test("fails status and audit while a node port or a host port goes round it", async () => {
    const stack = { topology: prod({ layers: ["dataops"] }), name: "test", folder: "/nonexistent" };
    const audit = (web: string, mail: string) => {
      const service = {
        metadata: { namespace: "dagster", name: "dagster-dagster-webserver-nodeport" },
        spec: { selector: { app: web }, ports: [{ port: 80, nodePort: 30080 }] },
      };
      const pod = {
        metadata: { namespace: "mail", labels: { app: mail } },
        spec: { containers: [{ ports: [{ hostPort: 1025 }] }] },
        status: { phase: "Running" },
      };
      const ofInbox = {
        metadata: { namespace: "mail", name: "mailpit-nodeport" },
        spec: { selector: { app: "nestor-mailpit-ui" }, ports: [{ port: 80, nodePort: 30081 }] },
      };
      const client = { list: async (kind: string) => (kind === "pod" ? [pod] : [service, ofInbox]) };
      return auditOpenEndpoints({ stack, cluster: async () => client, inTime: (work: unknown) => work } as any);
    };
    expect(await audit("dagster", "mailpit")).toEqual([
      expect.objectContaining({ id: "open/mailpit-smtp", status: "fail" }),
      {
        id: "open/dagster-webserver",
        status: "fail",
        detail: expect.stringMatching(/no password, since the phase dataops .*`nestor up -s test --upgrade dataops`/),
      },
    ]);
    expect(await audit("nestor-dagster-webserver", "nestor-mailpit-smtp")).toEqual([]);
  });

  test("is named when a run leaves its phase alone", () => {
    const stack: any = { topology: prod(), name: "test", folder: "/nonexistent" };
    const scope = (state: string): any => ({
      stored: [],
      active: [],
      dormant: [{ name: "wiki", standing: { state } }],
    });
    expect(unguardedEndpoints(stack, scope("kept"))).toEqual([expect.stringMatching(/^wiki.web has neither/)]);
    expect(unguardedEndpoints(stack, scope("retired"))).toEqual([]);
  });
});

test("an add-on's UI can't go round its password by a node port of its own", () => {
  const spec = { type: "NodePort", selector: { app: "wiki" }, ports: [{ port: 80 }] };
  const written = [{ apiVersion: "v1", kind: "Service", metadata: { name: "web" }, spec }];
  const plan = (topology = prod()) => addonPlan(topology, topology.addons[0]!, { written }, new Set());
  expect(() => plan()).toThrow("Make it a ClusterIP, or list wiki.web in exposition.open");
  expect(() => plan(prod({ exposition: { open: ["wiki.web"] } }))).not.toThrow();
});
