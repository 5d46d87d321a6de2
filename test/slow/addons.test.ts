// A local chart and a manifest on real nodes. Each case starts from what the one before left.
import { GREETING, SHOP_ADDON, TEAM_ADDON, writeAddonFiles } from "../support/addons";
import { soon } from "../support/day-two";
import { clusterObjects } from "../support/mounted";
import { succeeds } from "../support/project";
import { settingsBench } from "../support/settings";

jest.setTimeout(400_000);

const bench = settingsBench({ layers: ["portal"] });
const uis = [{ service: "shop", title: "The <shop>" }];
const pageOf = async (id: string) => {
  const { endpoints } = JSON.parse((await succeeds(bench.nestor("access", "--json"))).stdout);
  return (await fetch(endpoints.find((endpoint: { id: string }) => endpoint.id === id).url)).text();
};

afterAll(() => bench.tearDown().finally(bench.project.remove));

test("they mount, and the chart's page answers and shows in the portal", async () => {
  writeAddonFiles(bench.project);
  await bench.apply({ addons: [{ ...SHOP_ADDON, uis }, TEAM_ADDON] });
  expect(await pageOf("shop.shop")).toBe(GREETING);
  const { nodePort } = (await bench.json("get", "service", "shop-nodeport", "-n", "shop", "-o", "json")).spec.ports[0];
  await soon(
    async () => expect(await pageOf("portal-ui")).toMatch(new RegExp(`The &(lt|#60);shop[^]*:${nodePort}`)),
    30,
  );
});

test("a changed value rolls out", async () => {
  await bench.apply({ addons: [{ ...SHOP_ADDON, uis, values: { greeting: "changed" } }, TEAM_ADDON] });
  await soon(async () => expect(await pageOf("shop.shop")).toBe("changed"), 20);
});

test("a rollback leaves nothing of them", async () => {
  const theirs = async () => (await clusterObjects(bench)).filter((name) => /shop|team|notes/.test(name));
  expect((await theirs()).length).toBeGreaterThan(8);
  await succeeds(bench.nestor("rollback", "team", "--cascade", "--yes"));
  expect(await theirs()).toEqual([]);
});
