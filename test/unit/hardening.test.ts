import path from "node:path";
import { run } from "../../adapters/system/process";
import { packageRoot } from "../../adapters/system/project";
import { Refusal } from "../../model/common/errors";
import { awaitedBy } from "../../model/topology/graph";
import { arrivalOf, bastionNodeOf, nodeHardening, relayHostOf } from "../../model/cluster/hardening";
import { topologyOf } from "../support/topology";

const PEERS = ["192.0.2.1", "192.0.2.2"];
const nodes = [
  { name: "b", roles: ["control"] },
  { name: "a", roles: ["worker"] },
];
function settings(hardening: object, index = 0, connection = "198.51.100.7 5000 192.0.2.1 2222") {
  const topology = topologyOf({ nodes, hardening: { enabled: true, tags: ["ufw"], ...hardening } });
  return nodeHardening(topology, topology.nodes[index]!, PEERS, [arrivalOf(connection)]);
}

test("the firewall lets in the pods, the nodes, the API and the operator, on the port that sshd really has", () => {
  expect(settings({}).firewall).toEqual([
    "allow from 10.244.0.0/16",
    "allow from 192.0.2.1",
    "allow from 192.0.2.2",
    "allow 6443/tcp",
    "allow from 198.51.100.7 to any port 2222 proto tcp",
    "limit 2222/tcp",
  ]);
  expect(settings({}, 1).firewall).not.toContain("allow 6443/tcp");
});

test("a cluster range that misses the nodes does not shut them out", () => {
  expect(settings({ cluster_cidr: "203.0.113.9/24" }).firewall).toEqual(
    expect.arrayContaining(["allow from 203.0.113.0/24", "allow from 192.0.2.2"]),
  );
});

test("an admin range that misses the operator is refused, unless they come through a node", () => {
  expect(() => settings({ admin_cidr: "203.0.113.0/24" })).toThrow(Refusal);
  expect(settings({ admin_cidr: "203.0.113.0/24" }, 0, "192.0.2.2 5000 192.0.2.1 22").firewall).toContain(
    "limit from 203.0.113.0/24 to any port 22 proto tcp",
  );
  expect(settings({ admin_cidr: "198.51.100.7/32" }).firewall.join()).not.toContain("limit");
});

test("neither the operator nor a node is ever banned, and no two nodes reboot together", () => {
  expect(settings({}).neverBanned).toEqual([...PEERS, "198.51.100.7"]);
  expect([0, 1].map((index) => settings({}, index).rebootTime)).toEqual(["03:16", "03:37"]);
});

test("alerts need a relay", () => {
  expect(() => settings({ tags: ["alert"] })).toThrow(/needs a mail relay/);
  expect(relayHostOf("mail.example.org:587")).toBe("[mail.example.org]:587");
});

test("an operator on IPv6 gets a remedy that works", () => {
  const connection = "2001:db8::7 5000 2001:db8::1 22";
  expect(() => settings({ admin_cidr: "203.0.113.0/24" }, 0, connection)).toThrow(/over IPv4.*take admin_cidr out/);
  for (const hardening of [{}, { admin_cidr: "0.0.0.0/0" }]) {
    expect(settings(hardening, 0, connection).firewall).toContain("allow from 2001:db8::7 to any port 22 proto tcp");
  }
});

describe("a bastion that is a node", () => {
  function onBastion(hardening: object) {
    const topology = topologyOf({ nodes, hardening: { enabled: true, tags: ["ufw"], ...hardening } });
    const hop = arrivalOf("198.51.100.7 5000 192.0.2.1 22");
    return nodeHardening(topology, topology.nodes[0]!, PEERS, [arrivalOf("127.0.0.1 5001 127.0.1.1 22"), hop]);
  }

  test.each([
    ["192.0.2.1 5000 192.0.2.2 22", "b"],
    ["203.0.113.2 5000 203.0.113.2 22", "a"],
    ["203.0.113.9 5000 192.0.2.2 22", undefined],
  ])("is told from the connection %s", (connection, bastion) => {
    expect(bastionNodeOf("a", arrivalOf(connection), { b: "192.0.2.1", a: "192.0.2.2" })).toBe(bastion);
  });

  test("checks, lets in and never bans the address that the hop comes from", () => {
    expect(() => onBastion({ admin_cidr: "203.0.113.0/24" })).toThrow(/b sees you come from 198.51.100.7/);
    const { firewall, neverBanned } = onBastion({ admin_cidr: "198.51.100.0/24" });
    expect(firewall).toContain("allow from 198.51.100.7 to any port 22 proto tcp");
    expect(neverBanned).toContain("198.51.100.7");
  });
});

test("only the tag upgrade makes other phases wait, the user's own included", () => {
  const waiting = (hardening: object) =>
    ["machines", "bootstrap", "ceph", "hardening", "mine"].filter(
      (phase) => awaitedBy(phase, topologyOf({ hardening }).hardening).length,
    );
  expect(waiting({ enabled: true, tags: ["upgrade"] })).toEqual(["ceph", "mine"]);
  expect(waiting({ enabled: true, tags: ["os"] })).toEqual([]);
  expect(waiting({ enabled: false, tags: ["upgrade"] })).toEqual([]);
});

describe("a reboot is owed for a kernel", () => {
  const ASK = `
import runpy, sys
from unittest import mock
file, container, running, *installed = sys.argv[1:]
basic = sys.modules["ansible.module_utils.basic"] = mock.Mock()
basic.AnsibleModule().params = {"container": container == "true"}
basic.AnsibleModule().exit_json = lambda changed, owed: print(owed)
main = runpy.run_path(file)["main"]
with mock.patch("glob.glob", return_value=["/boot/vmlinuz-" + kernel for kernel in installed]):
    with mock.patch("os.uname", return_value=mock.Mock(release=running)), mock.patch("os.path.exists", return_value=False):
        main()`;
  const file = path.join(packageRoot, "artifacts/ansible/library/reboot_owed.py");
  const [OLD, NEW] = ["6.12.9+deb13-amd64", "6.12.48+deb13-amd64"];

  test.each([
    ["that is newer", false, OLD, [NEW, OLD], "True"],
    ["that was rebuilt", false, NEW, [NEW, "6.12.48+deb13+1-amd64"], "True"],
    ["but not if the newest runs", false, NEW, [NEW, OLD, "6.12.48+deb13-rt-amd64"], "False"],
    ["nor with none in /boot", false, OLD, [], "False"],
    ["nor in a container", true, OLD, [NEW], "False"],
  ])("%s", async (_, container, running, installed, owed) => {
    expect((await run("python3", ["-c", ASK, file, String(container), running, ...installed])).trim()).toBe(owed);
  });
});
