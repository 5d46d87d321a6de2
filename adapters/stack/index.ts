import path from "node:path";
import type { RetentionName } from "../../model/topology/destruction";
import type { Topology } from "../../model/topology/types";
import { projectRoot } from "../system/project";
import { findTopologyFile, readTopologyFile } from "./topology-file";
import { isExampleFile } from "../../model/topology-file/stack-name";

/** A topology, with the places where its stack keeps things. */
export interface Stack {
  readonly name: string;
  readonly root: string;
  /** Its identity record, credentials, history and logs. */
  readonly folder: string;
  readonly file: string;
  readonly topology: Topology;
  readonly warnings: readonly string[];
  /** The retentions that this command was asked to shorten. */
  readonly shortens?: readonly RetentionName[];
}

export function stackFolder(root: string, name: string): string {
  return path.join(root, ".nestor", "stacks", name);
}

export function openStackFile(file: string, root: string = projectRoot()): Stack {
  const { topology, warnings } = readTopologyFile(file);
  return { name: topology.stack, root, folder: stackFolder(root, topology.stack), file, topology, warnings };
}

export function openStack(name: string, root: string = projectRoot()): Stack {
  return openStackFile(findTopologyFile(name, root), root);
}

export function isProdExample({ topology, file }: Stack): boolean {
  return topology.kind === "prod" && isExampleFile(file);
}
