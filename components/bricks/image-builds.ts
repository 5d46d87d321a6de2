import { digestOf } from "../../model/common/digest";
import { BUILD_TASK } from "../../model/engine/built-images";
import type { BuildOrder } from "../phases/buildkit/build-job";
import { builtOn, builtReference, REGISTRY, type BuildSource, type Recipe } from "../../model/phase/recipes";
import { phaseNamed } from "../../model/phase/registry";
import { namesImagesByTag, referenceOf } from "../../model/upstream/images";
import type { Topology } from "../../model/topology/types";
import { rootlessBuilder } from "../phases/buildkit/builder";
import { buildImages } from "../phases/buildkit/builds";
import type { Brick } from "./merge";
import { closedNamespace } from "./network-policy";
import { podOf } from "./workload";
import fs from "node:fs";

interface BuiltImage {
  /** `registry:80` */
  readonly registry: string;
  readonly name: string;
  /** `registry:80/<name>` */
  readonly repository: string;
  readonly tag: string;
  /** What a container names in a plan. It is mounted with its digest. */
  readonly reference: string;
}

/** The tag ends with a hash of the recipe: an image never changes under its tag, and a new recipe rolls its pods. */
export function builtImage({ name, version, sources }: Recipe): BuiltImage {
  const [repository, tag] = [`${REGISTRY.host}/${name}`, `${version}-${digestOf(sources)}`];
  return { registry: REGISTRY.host, name, repository, tag, reference: builtReference({ name, tag }) };
}

/** A mirror may hold a stand-in for a base, which has its tag and not its digest. */
function asPulled(topology: Topology, source: BuildSource): BuildSource {
  if (!("dockerfile" in source) || !namesImagesByTag(topology)) return source;
  return { dockerfile: source.dockerfile.replace(/^(FROM \S+)@\S+/gm, "$1") };
}

/**
 * Puts images in the registry, unless their tags are there: by default, all the phase's `builds`.
 * Merge it before the steps that run them.
 */
export function imageBuilds(topology: Topology, phase: string, recipes = phaseNamed(phase)?.builds ?? []): Brick {
  const builder = { namespace: `${phase}-builds`, name: "builder" };
  const workload = rootlessBuilder(topology);
  const pod = podOf({ ...builder, ...workload }) as BuildOrder["pod"];
  const builds = recipes.map((recipe) => {
    const sources = {
      amd64: asPulled(topology, recipe.sources.amd64),
      arm64: asPulled(topology, recipe.sources.arm64),
    };
    const bases = namesImagesByTag(topology) ? undefined : recipe.bases;
    return { ...recipe, sources, bases, tag: builtImage(recipe).tag };
  });
  const bases = builds
    .flatMap(({ sources }) => Object.values(sources))
    .flatMap((source) => ("dockerfile" in source && /^FROM (\S+)/.exec(source.dockerfile)?.[1]) || []);
  const input = { namespace: builder.namespace, pod, builds };
  return {
    perimeter: { namespaces: [builder.namespace] },
    steps: [
      { kind: "objects", objects: closedNamespace(topology, builder.namespace, "privileged") },
      { kind: "tasks", tasks: [{ name: BUILD_TASK, ...buildImages.call(input), images: builds.map(builtReference) }] },
    ],
    extraImages: [workload.image, ...bases],
    wheels: recipes.flatMap(({ wheels }) => (wheels ? [wheels] : [])),
  };
}

/** The same image on both architectures, with exactly the wheels that `lockFile` pins. It is not built unless `modules` import. */
export function pythonImage(name: string, lockFile: string, modules: readonly string[]): Recipe {
  const requirements: string[] =
    fs
      .readFileSync(lockFile, "utf8")
      .replace(/\s*\\\n\s*/g, " ")
      .match(/^\w.*/gm) ?? [];
  const wheels = requirements.map((line) => line.replace(/\s.*/, ""));
  const run = (...command: string[]): string => `RUN ${JSON.stringify(command)}`;
  const source = builtOn(
    referenceOf("python"),
    // A build with a mirror sets these.
    "ARG PIP_NO_INDEX PIP_FIND_LINKS PIP_TRUSTED_HOST",
    ["COPY <<EOF /requirements.txt", ...requirements, "EOF"].join("\n"),
    run(
      "pip",
      "install",
      "--no-cache-dir",
      "--no-deps",
      "--only-binary=:all:",
      "--disable-pip-version-check",
      "--require-hashes",
      "--requirement=/requirements.txt",
    ),
    run("pip", "check"),
    run("python", "-c", `import ${modules.join(", ")}`),
  );
  const version = wheels.find((pin) => pin.startsWith(`${name}==`))?.split("==")[1] ?? "0";
  return { name, version, sources: { amd64: source, arm64: source }, wheels };
}
