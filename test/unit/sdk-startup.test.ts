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

test.each([
  ["nestor:phase:team$kubernetes:apiextensions.k8s.io/v1:CustomResourceDefinition", {}],
  ["nestor:phase:team$command:local:Command", { a: { b: "text" } }],
  ["kubernetes:apiextensions.k8s.io/v1:CustomResourceDefinition", { a: { b: "text" } }],
])("the outputs of %s reach the program as %j", async (type, outputs) => {
  const script = `${START};
    const { RegisterResourceResponse: Response } = require("@pulumi/pulumi/proto/resource_pb");
    const object = require("google-protobuf/google/protobuf/struct_pb").Struct.fromJavaScript({ a: { b: "text" } });
    const sent = new Response().setUrn(process.argv[2]).setObject(object).setResult(1);
    const got = Response.deserializeBinary(sent.serializeBinary());
    JSON.stringify([got.getObject().toJavaScript(), got.getResult()])`;
  const args = ["-p", script, require.resolve("@pulumi/pulumi/cmd/run"), `urn:pulumi:lab::nestor::${type}::one`];
  expect(JSON.parse((await execa("node", args, { cwd: packageRoot })).stdout)).toEqual([outputs, 1]);
});
