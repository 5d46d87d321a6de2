import { digestOf } from "../../model/common/digest";
import type { BuildOrder } from "../phases/buildkit/build-job";
import { REGISTRY, type Recipe } from "../../model/phase/recipes";
import { phaseNamed } from "../../model/phase/registry";
import type { Topology } from "../../model/topology/types";
import { BUILDER_SETTINGS, rootlessBuilder } from "../phases/buildkit/builder";
import { buildImages } from "../phases/buildkit/builds";
import { manifest } from "./manifests";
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

/** Puts a phase's images in the registry, unless their tags are there. Merge it before the steps that run them. */
export function imageBuilds(topology: Topology, phase: string): Brick {
  const builder = { namespace: `${phase}-builds`, name: "builder" };
  const workload = rootlessBuilder(topology, builder.name);
  const pod = podOf({ ...builder, ...workload }) as BuildOrder["pod"];
  const objects = [
    ...closedNamespace(topology, builder.namespace, "privileged"),
    manifest("ConfigMap", builder, { data: BUILDER_SETTINGS }),
  ];
  const builds = (phaseNamed(phase)?.builds ?? []).map((recipe) => ({ ...recipe, tag: builtImage(recipe).tag }));
  const input = { namespace: builder.namespace, pod, builds };
  return {
    perimeter: { namespaces: [builder.namespace] },
    steps: [
      { kind: "objects", objects },
      { kind: "tasks", tasks: [{ name: "build-images", ...buildImages.call(input) }] },
    ],
    extraImages: [workload.image],
  };
}
