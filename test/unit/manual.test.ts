import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";

const read = (file: string) => fs.readFileSync(path.join(packageRoot, file), "utf8");
const exists = (file: string) => fs.existsSync(path.join(packageRoot, file));
const pages = fs.readdirSync(path.join(packageRoot, "docs")).filter((name) => name.endsWith(".md"));
const found = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, first]) => first!);

const anchorsOf = (file: string) =>
  found(read(file), /^#+ (.*)/gm).map((title) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );

test.each(["README.md", ...pages.map((name) => `docs/${name}`)])("each link of %s leads somewhere", (page) => {
  const dead = found(read(page), /\]\((?!https?:)([^)]+)\)/g).filter((link) => {
    const [file, anchor] = link.split("#");
    const target = file ? path.join(path.dirname(page), file) : page;
    return !exists(target) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(dead).toEqual([]);
});

test("the README leads to every page", () => {
  expect(pages.filter((name) => !read("README.md").includes(`(docs/${name}`))).toEqual([]);
});

test("the tests that are said to have run exist", () => {
  const named = found(read("docs/what-has-run.md"), /`((?:e2e|slow)\/[\w-]+)`/g);
  expect(named.length).toBeGreaterThan(20);
  expect(named.filter((name) => !exists(`test/${name}.test.ts`))).toEqual([]);
});

test("the messages that troubleshooting explains are nestor's", () => {
  const messages = found(read("docs/troubleshooting.md"), /^\| `([A-Za-z][^`]* [^`]*)` +\|/gm);
  const isSaid = (message: string) =>
    !execa.sync("grep", ["-rqF", message, "model", "adapters", "components", "cli", "offline"], {
      cwd: packageRoot,
      reject: false,
    }).failed;
  expect(messages.length).toBeGreaterThan(20);
  expect(messages.filter((message) => !isSaid(message))).toEqual([]);
});
