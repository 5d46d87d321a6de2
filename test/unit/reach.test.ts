import { chooseAddress, parseHostNetwork, rangeClashes } from "../../model/hosts/host-network";
import { hiddenHost, type DialledNode } from "../../model/hosts/reach";

const printed = {
  links: `1: lo: <LOOPBACK,UP> mtu 65536 \\    link/loopback 00:00:00:00:00:00 brd 00:00:00:00:00:00
2: eno1: <BROADCAST,UP> mtu 1500 \\    link/ether 02:00:00:00:00:01 brd ff:ff:ff:ff:ff:ff
5: office: <POINTOPOINT,NOARP,UP> mtu 1420 \\    link/none `,
  addresses: `2: eno1    inet 10.1.0.11/24 brd 10.1.0.255 scope global eno1\\       valid_lft forever
3: eno2    inet 192.0.2.11/24 brd 192.0.2.255 scope global eno2\\       valid_lft forever
4: tailscale0    inet 100.101.0.11/32 scope global tailscale0\\       valid_lft forever
5: office    inet 172.20.0.11/24 scope global office\\       valid_lft forever
6: cilium_host    inet 10.244.0.7/32 scope global cilium_host\\       valid_lft forever`,
  routes: `default dev tailscale0 table 52 
10.200.3.0/24 dev tailscale0 table 52 
default via 192.0.2.1 dev eno2 onlink 
10.0.0.0/8 via 10.1.0.1 dev eno1 
10.1.0.0/24 dev eno1 proto kernel scope link src 10.1.0.11 
10.244.0.0/24 via 10.244.0.7 dev cilium_host proto kernel 
local 127.0.0.0/8 dev lo table local proto kernel scope host src 127.0.0.1 `,
  client: "10.50.0.9 51234 22",
};
const network = parseHostNetwork(printed);

test.each([
  ["the one that is named", { named: "10.1.0.11", recorded: "192.0.2.11" }, "10.1.0.11"],
  ["the recorded one, whatever is dialled", { recorded: "10.1.0.11", dialled: "192.0.2.11" }, "10.1.0.11"],
  ["the recorded one, even on a tunnel", { recorded: "100.101.0.11" }, "100.101.0.11"],
  ["the dialled one, once the recorded one is gone", { recorded: "10.1.0.99", dialled: "10.1.0.11" }, "10.1.0.11"],
  ["the default route's, when Tailscale's is dialled", { dialled: "100.101.0.11" }, "192.0.2.11"],
  ["the default route's, when a tunnel of any name is dialled", { dialled: "172.20.0.11" }, "192.0.2.11"],
  ["never the VIP", { dialled: "192.0.2.11", vip: "192.0.2.11" }, "10.1.0.11"],
])("a node's address in the cluster is %s", (_, hints, expected) => {
  expect(chooseAddress(network.addresses, hints)).toBe(expected);
});

test.each([
  ["10.96.0.0/12", []],
  ["10.1.0.0/16", ["its address 10.1.0.11 on eno1"]],
  ["10.1.0.128/25", ["its route to 10.1.0.0/24 on eno1"]],
  ["10.200.0.0/16", ["its route to 10.200.3.0/24 on tailscale0"]],
  ["10.50.0.0/16", ["10.50.0.9, where your SSH connection comes from"]],
])("the service range %s hides %j", (serviceCidr, hidden) => {
  expect(rangeClashes(network, { podCidr: "10.244.0.0/16", serviceCidr })).toEqual(
    hidden.map((what) => `network.service_cidr (${serviceCidr}) overlaps ${what}`),
  );
});

describe("a node dials for us", () => {
  const address = "10.1.0.11";
  const node = { name: "cp1", declared: "cp1.vpn", host: "cp1.vpn", control: true, address };
  const direct: DialledNode = { ...node, jumps: false, resolved: address };
  const byVpn: DialledNode = { ...direct, resolved: "172.20.0.11" };
  const jumped: DialledNode = { ...direct, jumps: true };
  const vip = "192.0.2.100";

  test.each([
    ["nothing on its own network", direct, address, address, undefined],
    ["no VIP on its own network", direct, vip, vip, undefined],
    ["its address, behind a bastion", jumped, address, address, address],
    ["its address, when it is dialled by a VPN name", byVpn, address, address, address],
    ["the VIP", byVpn, vip, vip, vip],
    ["a balancer with a private address", jumped, "10.1.0.5", "10.1.0.5", "10.1.0.5"],
    ["a name that only the site knows", jumped, "cluster-api", undefined, "cluster-api"],
    ["its address, for a name that only ssh knows", jumped, "cp1", undefined, address],
    ["not the VPN name that we dial ourselves", byVpn, "cp1.vpn", "172.20.0.11", undefined],
    ["no public endpoint", jumped, "api.example.org", "198.51.100.7", undefined],
    ["not the operator's own tunnel", jumped, "localhost", "127.0.0.1", undefined],
  ])("%s", (_, way, host, resolved, expected) => {
    expect(hiddenHost({ host, resolved }, [way], vip)).toBe(expected);
  });
});
