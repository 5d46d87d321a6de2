// What a user's own index.ts can import. docs/library.md describes it.
import { openStack } from "../adapters/stack";
import { readTopologyFile } from "../adapters/stack/topology-file";
import type { ParsedTopology } from "../model/topology-file/parse";

export { mountStack, type MountOptions } from "../components/base/mount";
export { z } from "zod";
export { clusterOf } from "../adapters/kube/credentials";
export { runUserCommand as runOnNode } from "../adapters/hosts/change";
export { exposureOf } from "../components/bricks/exposure";
export { flow, pods } from "../components/bricks/flows";
export { serviceOf } from "../components/bricks/manifests";
export { closedNamespace } from "../components/bricks/network-policy";
export { deploymentOf, rolledOut } from "../components/bricks/workload";
export { sizeOf, type Sizing } from "../model/phase/sizes";
export { deployed, versionOfImage } from "../model/phase/upgrades";
export { has } from "../model/phase/parts";
export { defineTask, type TaskContext } from "../components/runner/task";
export { image } from "../model/upstream/images";
export { chart } from "../model/upstream/sources";
export type { StackOutputs } from "../components/base/outputs";
export type { Check, Gate } from "../model/phase/checks";
export { NestorError } from "../model/common/errors";
export { refOf, type KubeObject, type ObjectRef } from "../model/phase/kube-object";
export type { Perimeter, PhaseDefinition, PhasePlan, Step } from "../model/phase";
export { generatedSecret, taskOutput } from "../model/phase/placeholders";
export { needsOf, sequenceOf } from "../model/phase/sequence";
export type { Topology, TopologyNode } from "../model/topology/types";

export type LoadedTopology = ParsedTopology;

/** Reads a stack's topology from the project at `root`, or else from the one around the current folder. */
export function loadTopology(stack: string, root?: string): LoadedTopology {
  const { topology, warnings } = openStack(stack, root);
  return { topology, warnings };
}

export function loadTopologyFile(file: string): LoadedTopology {
  return readTopologyFile(file);
}
