// A sandbox that the first release mounted meets this one.
import { deployWeb, NEW_RELEASE, rewrite, sandboxText, soon, up, webAnswers, verifyRestore } from "../support/day-two";
import { goBackToRelease, hasFirstRelease } from "../support/first-release";
import { benchOf, type Bench } from "../support/mounted";
import { pendingActions } from "../support/plans";
import { checkPolicies } from "../support/policies";
import { createProject, succeeds } from "../support/project";
import { given } from "../support/skip";

jest.setTimeout(900_000);

const layers = ["storage-simple", "registry"];
const NODES = ["cp1", "node1"];

given(
  hasFirstRelease,
  "the repository's history",
  describe,
)("from the first release", () => {
  let bench: Bench;
  let before: Awaited<ReturnType<typeof contents>>;

  const volumes = "find /opt/local-path-provisioner -name kept -exec cat {} + 2>/dev/null; true";
  const contents = async () => ({
    record: bench.record(),
    objects: await bench.kubectl(
      "get",
      "nodes,namespaces,pv,pvc,deployments",
      "-A",
      "-o",
      "jsonpath={.items[*].metadata.uid}",
    ),
    volumes: (await Promise.all(NODES.map((node) => bench.onNode(node, "sh", "-c", volumes)))).join(""),
  });
  const runtimes = () =>
    bench.kubectl("get", "nodes", "-o", "jsonpath={.items[*].status.nodeInfo.containerRuntimeVersion}");

  afterAll(async () => {
    await bench?.tearDown();
    bench?.project.remove();
  });

  test("up moves its nodes to packages and containerd 2, with no reset, and keeps pods and data", async () => {
    bench = benchOf(createProject({ topologies: { old: sandboxText(NODES, { layers }) } }), "old");
    const comeForward = await goBackToRelease(bench.project);
    await up(bench);
    await deployWeb(bench, 2, {});
    await bench.kubectl(
      "exec",
      "-n",
      "registry",
      "deploy/registry",
      "--",
      "sh",
      "-c",
      "echo precious >/var/lib/registry/kept",
    );
    expect(await runtimes()).toMatch(/^containerd:\/\/1\./);
    before = await contents();
    expect(before).toMatchObject({ volumes: "precious" });
    const web = () => bench.kubectl("get", "pods", "-o", "jsonpath={..containerID}");
    const containers = await web();

    comeForward();
    expect(await pendingActions(bench.project, "old")).toEqual({
      bootstrap: expect.stringMatching(/update|repair/),
      "storage-simple": "update",
      registry: expect.stringMatching(/update|repair/),
    });
    await up(bench);
    const record = { ...before.record, mounted: true, kubernetesVersion: NEW_RELEASE };
    expect(await contents()).toEqual({ ...before, record });
    expect(await web()).toBe(containers);
    await soon(async () => expect(await runtimes()).toMatch(/^(containerd:\/\/v?2\.\S+ ?){2}$/));
    for (const node of NODES) {
      expect(await bench.onNode(node, "cat", "/var/log/cluster-bootstrap.log")).not.toContain("reset");
    }
    await succeeds(bench.nestor("preview", "--detailed-exitcode"));
  });

  test("it then enforces policies, takes a newcomer, and restores its etcd 3.5", async () => {
    rewrite(bench, sandboxText([...NODES, "node2"], { layers }));
    await up(bench);
    await checkPolicies(bench, "node2", "cp1");
    await verifyRestore(bench);
  });

  test("and comes back from a restart of its machines", async () => {
    for (const node of NODES) await bench.stopMachine(node);
    await up(bench);
    await soon(async () => expect(await webAnswers(bench, "cp1")).toBe(true), 180);
    expect((await contents()).volumes).toBe("precious");
  });
});
