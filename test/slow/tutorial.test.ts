// Runs the commands of docs/tutorial.md as they stand, section by section.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";
import { createProject, succeeds } from "../support/project";

jest.setTimeout(600_000);

const project = createProject();
const sections = fs.readFileSync(path.join(packageRoot, "docs/tutorial.md"), "utf8").split(/^## /m);
const unread = new Set(sections.filter((section) => section.includes("```sh")));

/** What each block of the section prints. */
async function follow(title: string) {
  const section = sections.find((text) => text.startsWith(title))!;
  unread.delete(section);
  const printed: string[] = [];
  for (const [, block] of section.matchAll(/```sh\n(.*?)```/gs)) {
    const options = { cwd: project.root, env: project.env, reject: false, all: true };
    printed.push((await succeeds(execa("bash", ["-e", "-c", block!], options))).all!);
  }
  return printed;
}

afterAll(() => project.nestor(["destroy", "-s", "lab", "--yes"]).finally(project.remove));

test("the platform is planned and mounted", async () => {
  await follow("Describe a platform");
  const [plan, mount] = await follow("See the plan");
  for (const phase of ["machines", "bootstrap", "portal"]) expect(plan).toMatch(new RegExp(`${phase} .*mount`));
  expect(mount).toMatch(/http:\/\/.*^node1 +Ready/ms);
});

test("the application answers where `access` says", async () => {
  const [printed] = await follow("Add your application");
  const url = printed!.match(/http:\/\/[\d.]+:\d+/g)!.at(-1)!;
  expect(await (await fetch(url)).text()).toBe("<h1>Hello from lab</h1>");
});

test("its damage is seen and repaired", async () => {
  const [plan] = await follow("Break it");
  expect(plan).toMatch(/hello .*repair/);
  expect(plan).toMatch(/portal .*none/);
});

test("it comes off, and no command was left out", async () => {
  await follow("Take it off");
  expect(fs.readdirSync(path.join(project.env.XDG_STATE_HOME!, "nestor/sandboxes"))).toEqual([]);
  expect([...unread]).toEqual([]);
});
