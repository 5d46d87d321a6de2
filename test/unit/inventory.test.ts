import { parse } from "yaml";
import { renderInventory } from "../../model/hosts/inventory";
import { topologyOf } from "../support/topology";

const topology = topologyOf({
  nodes: [
    { name: "no", roles: ["control", "worker"] },
    { name: "007", roles: ["worker"] },
    { name: "old", roles: ["worker"], retire: true },
  ],
});
const asAnsible = (text: string) => parse(text, { version: "1.1" });

test("a node is in one group, under the name that was typed", () => {
  expect(asAnsible(renderInventory(topology, { no: { ansible_host: "192.0.2.1" } }))).toEqual({
    cloud: { children: { control: {}, workers: {} }, vars: { target_kind: "bench", stack_id: "test" } },
    control: { hosts: { no: { ansible_host: "192.0.2.1" } } },
    workers: { hosts: { "007": {} } },
    control_host: { hosts: { localhost: { ansible_connection: "local" } } },
  });
});

test("a retired node is listed on request, outside the cluster's groups", () => {
  const { retired, workers } = asAnsible(renderInventory(topology, { old: {} }));
  expect([retired.hosts, workers.hosts]).toEqual([{ old: {} }, { "007": {} }]);
});

test("text that looks like Jinja is marked unsafe", () => {
  expect(renderInventory(topology, { no: { key: "/home/{{ me }}" } })).toContain("key: !unsafe /home/{{ me }}");
});
