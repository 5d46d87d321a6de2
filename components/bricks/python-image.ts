import fs from "node:fs";
import { builtOn, type Recipe } from "../../model/phase/recipes";
import { referenceOf } from "../../model/upstream/images";

/** The same image on both architectures, with exactly what `lockFile` pins. It is not built unless `modules` import. */
export function pythonImage(name: string, lockFile: string, modules: readonly string[]): Recipe {
  const wheels: string[] = fs.readFileSync(lockFile, "utf8").match(/^\w\S*/gm) ?? [];
  const run = (...command: string[]): string => `RUN ${JSON.stringify(command)}`;
  const source = builtOn(
    referenceOf("python"),
    // A build with a mirror sets these.
    "ARG PIP_NO_INDEX PIP_FIND_LINKS PIP_TRUSTED_HOST",
    run(
      "pip",
      "install",
      "--no-cache-dir",
      "--no-deps",
      "--only-binary=:all:",
      "--disable-pip-version-check",
      ...wheels,
    ),
    run("pip", "check"),
    run("python", "-c", `import ${modules.join(", ")}`),
  );
  const version = wheels.find((pin) => pin.startsWith(`${name}==`))?.split("==")[1] ?? "0";
  return { name, version, sources: { amd64: source, arm64: source }, wheels };
}
