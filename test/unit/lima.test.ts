import { parseLines } from "../../adapters/machines/lima/limactl";
import { checkNameLength, nodeOfVm, vmDisks, vmName, withLease } from "../../model/hosts/lima/names";
import { topologyOf } from "../support/topology";

const ID = "0123456789abcdef";
const nodeWith = (disks: unknown[]) => topologyOf({ nodes: [{ name: "n", roles: ["control"], disks }] }).nodes[0]!;

test.each(["node1", "a--b", "a---2--b-c"])("the VM of %s has a name that Lima takes, and that leads back", (node) => {
  expect(vmName(ID, node)).toMatch(/^[A-Za-z0-9]+(?:[._-][A-Za-z0-9]+)*$/);
  expect(nodeOfVm(ID, vmName(ID, node))).toBe(node);
});

test("disks are attached in the order that gives them their names", () => {
  expect(vmDisks("vm", nodeWith(["/dev/vdc", "vdb"])).map(({ name }) => name)).toEqual(["vm_vdb", "vm_vdc"]);
});

test("a socket path is measured in bytes, against each system's limit", () => {
  const home = `/${"é".repeat(26)}`;
  expect(() => checkNameLength(home, ID, "node1", "linux")).not.toThrow();
  expect(() => checkNameLength(home, ID, "node1", "darwin")).toThrow(/2 bytes too long.*LIMA_HOME/);
});

test("a lease replaces the address's holder and the holder's other address, and no other", () => {
  const leases = { "192.0.2.1": "theirs", "192.0.2.3": "ours", "192.0.2.4": "third" };
  expect(withLease(leases, "192.0.2.1", "ours")).toEqual({ "192.0.2.1": "ours", "192.0.2.4": "third" });
});

test.each([
  ["", []],
  ['{"name":"a"}\n', ["a"]],
  ['{"name":"a"}\n{"name":"b"}', ["a", "b"]],
])("limactl's listing %j is read by line", (stdout, names) => {
  expect(parseLines<{ name: string }>(stdout).map(({ name }) => name)).toEqual(names);
});
