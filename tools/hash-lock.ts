// Gives each pin of a Python lock file the hashes of its wheels for the nodes: `npm run hash-lock -- FILE`. It needs uv.
import fs from "node:fs";
import { run } from "../adapters/system/process";
import { NestorError, UsageError } from "../model/common/errors";
import { pinOf, referenceOf } from "../model/upstream/images";
import { runScript } from "./script";

const python = (): string => pinOf(referenceOf("python")).tag.split(".").slice(0, 2).join(".");

/** The others would make the lock too large for the environment of a task. */
function servesNodes(wheel: string): boolean {
  const runs = new RegExp(`-(py[\\w.]+-none|cp${python().replace(".", "")}-\\w+|cp\\d+-abi3)-`);
  return runs.test(wheel) && /-any\.whl$|manylinux\w*_(x86_64|aarch64)/.test(wheel);
}

runScript(async ([file]) => {
  if (!file || !fs.existsSync(file)) throw new UsageError("Name a lock file: npm run hash-lock -- FILE");
  const options = ["--quiet", "--no-deps", "--universal", "--only-binary=:all:", "--format=pylock.toml"];
  const listing = await run("uv", ["pip", "compile", ...options, `--python-version=${python()}`, file]);
  const hashed = (_: string, pin: string, name: string): string => {
    const entry = listing.split("[[packages]]").find((one) => one.includes(`\nname = "${name}"\n`)) ?? "";
    const hashes = [...entry.matchAll(/url = "([^"]+)".*sha256 = "(\w+)"/g)].flatMap(([, url = "", hash]) =>
      servesNodes(url) ? `--hash=sha256:${hash}` : [],
    );
    if (hashes.length === 0) throw new NestorError(`${pin} has no wheel for the nodes. Pin another version.`);
    return [pin, ...hashes].join(" ");
  };
  fs.writeFileSync(file, fs.readFileSync(file, "utf8").replace(/^((\w[\w.-]*)==\S+)(?:.*\\\n)*.*/gm, hashed));
});
