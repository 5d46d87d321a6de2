import fc from "fast-check";
import { chooseSubnet, isDefaultRoute, lease, overlaps, reservedAddress } from "../../model/hosts/sandbox-subnet";

const ID = "2a00000000000000";

describe("a sandbox's subnet", () => {
  test.each([
    [[], "10.77.42.0/24"],
    [["10.77.42.0/24", "10.77.43.9"], "10.77.44.0/24"],
    [["10.77.42.128/25"], "10.77.43.0/24"],
    [["10.0.0.0/8"], "172.27.42.0/24"],
    [["10.0.0.0/8", "172.16.0.0/12"], "198.18.42.0/24"],
    [["10.0.0.0/7"], "172.27.42.0/24"],
    [["fd00::/64"], "10.77.42.0/24"],
  ])("beside %j is %s", (taken, subnet) => expect(chooseSubnet(ID, taken)).toBe(subnet));

  test("is refused with a remedy when none is free", () => {
    expect(() => chooseSubnet(ID, ["10.0.0.0/8", "172.16.0.0/12", "198.18.0.0/15"])).toThrow(/Remove a route/);
  });

  test("a VPN's halves of the internet count as default routes", () => {
    const routes = ["default", "0.0.0.0/1", "128.0.0.0/1", "10.0.0.0/8", "10.77.1.9"];
    expect(routes.filter(isDefaultRoute)).toEqual(["default", "0.0.0.0/1", "128.0.0.0/1"]);
  });

  test("overlaps what contains it and what it contains", () => {
    const ranges = ["10.64.0.0/10", "10.77.1.8/30", "10.77.2.0/24"];
    expect(ranges.map((range) => overlaps("10.77.1.0/24", range))).toEqual([true, true, false]);
  });
});

describe("node addresses", () => {
  const subnet = "10.77.1.0/24";
  const names = fc.uniqueArray(fc.constantFrom("a", "b", "c", "d", "e", "constructor"));

  test("stay with their name, whatever is added, removed or reordered", () => {
    const reserved = (["gateway", "operator", "virtual"] as const).map((use) => reservedAddress(subnet, use));
    const property = fc.property(names, names, (first, second) => {
      const before = lease(subnet, {}, first);
      const after = lease(subnet, before, second);
      expect(after).toMatchObject(before);
      expect(Object.keys(after)).toEqual(expect.arrayContaining(second));
      const all = [...reserved, ...Object.values(after)];
      expect(new Set(all).size).toBe(all.length);
    });
    fc.assert(property, { seed: 1 });
  });

  test("run out with a clear error", () => {
    const many = Array.from({ length: 245 }, (_, index) => `n${index}`);
    expect(lease(subnet, {}, many.slice(0, -1)).n243).toBe("10.77.1.254");
    expect(() => lease(subnet, {}, many)).toThrow(/no address left for n244/);
  });
});
