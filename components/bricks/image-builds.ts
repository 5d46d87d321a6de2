import { digestOf } from "../../model/common/digest";
import type { BuildOrder } from "../phases/buildkit/build-job";
import { REGISTRY, type BuildSource, type Recipe } from "../../model/phase/recipes";
import { phaseNamed } from "../../model/phase/registry";
import { namesImagesByTag } from "../../model/upstream/images";
import type { Topology } from "../../model/topology/types";
import { rootlessBuilder } from "../phases/buildkit/builder";
import { buildImages } from "../phases/buildkit/builds";
import type { Brick } from "./merge";
import { closedNamespace } from "./network-policy";
import { podOf } from "./workload";

interface BuiltImage {
  /** `registry:80` */
  readonly registry: string;
  readonly name: string;
  /** `registry:80/<name>` */
  readonly repository: string;
  readonly tag: string;
  /** What a container names. */
  readonly reference: string;
}

/** The tag ends with a hash of the recipe: an image never changes under its tag, and a new recipe rolls its pods. */
export function builtImage({ name, version, sources }: Recipe): BuiltImage {
  const [repository, tag] = [`${REGISTRY.host}/${name}`, `${version}-${digestOf(sources)}`];
  return { registry: REGISTRY.host, name, repository, tag, reference: `${repository}:${tag}` };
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
      { kind: "tasks", tasks: [{ name: "build-images", ...buildImages.call(input) }] },
    ],
    extraImages: [workload.image, ...bases],
    wheels: recipes.flatMap(({ wheels }) => (wheels ? [wheels] : [])),
  };
}
