import execa from "execa";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { packageRoot } from "../../adapters/system/project";

const START = `const runner = process.argv[1];
  require("./tools/sdk-startup.cjs")(runner);
  Object.keys(require.cache).filter((file) => /@pulumi.*\\.js$/.test(file)).map((file) => path.basename(file)).join()`;

const replacedIn = async (runner: string) => (await execa("node", ["-p", START, runner], { cwd: packageRoot })).stdout;

test("the pinned SDK is the one that the patch was made for", async () => {
  expect(await replacedIn(require.resolve("@pulumi/pulumi/cmd/run"))).toContain("serializeClosure.js");
});

test("another release is left as it is", async () => {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "nestor-sdk-"));
  const sdk = path.join(folder, "@pulumi/pulumi");
  try {
    fs.cpSync(path.dirname(require.resolve("@pulumi/pulumi/runtime")), path.join(sdk, "runtime"), { recursive: true });
    fs.writeFileSync(path.join(sdk, "package.json"), JSON.stringify({ version: "3.999.0" }));
    expect(await replacedIn(path.join(sdk, "cmd/run/index.js"))).toBe("");
  } finally {
    fs.rmSync(folder, { recursive: true });
  }
});
