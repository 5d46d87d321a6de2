import fs from "node:fs";
import path from "node:path";
import { parsedAs } from "../../model/common/json";
import { keepingCilium, recordedCilium } from "../../model/cluster/cilium";
import { recordSchema } from "../../model/hosts/identity";
import { keepingVersion, resolveVersion, UNRECORDED_MINOR } from "../../model/topology/versions";
import type { Scope } from "../../model/engine/scope";
import type { Rotations } from "../../model/phase/passwords";
import type { RetentionName } from "../../model/topology/destruction";
import type { Topology } from "../../model/topology/types";
import { projectRoot } from "../system/project";
import { findTopologyFile, readTopologyFile } from "./topology-file";
import { isExampleFile } from "../../model/topology-file/stack-name";
import { readIfPresent, writeAtomically } from "../system/files";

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
  /** The part of the plan that this command was asked for. */
  readonly scope?: Scope;
  /** The rotation that this command was asked for. */
  readonly rotates?: Rotations;
}

export function stackFolder(root: string, name: string): string {
  return path.join(root, ".nestor", "stacks", name);
}

/** Pulumi writes state for all to read, and a bench's may have no passphrase. Only its owner, or root, can close a folder. */
export function makeRecordsPrivate(root: string): void {
  const folder = path.join(root, ".nestor");
  fs.mkdirSync(folder, { recursive: true });
  if ([0, fs.statSync(folder).uid].includes(process.getuid?.() ?? 0)) fs.chmodSync(folder, 0o700);
}

/** A default is for new clusters. Whoever needs the record says so if it is damaged. */
export function withRunningVersion(stack: Stack): Stack {
  const record = parsedAs(recordSchema, readIfPresent(path.join(stack.folder, "identity.json")) ?? "");
  const unrecorded = record?.fingerprint && resolveVersion(UNRECORDED_MINOR, stack.topology.supply);
  const topology = keepingVersion(stack.topology, record?.kubernetesVersion ?? unrecorded);
  return { ...stack, topology: keepingCilium(topology, recordedCilium(record)) };
}

export function openStackFile(file: string, root: string = projectRoot()): Stack {
  const { topology, warnings } = readTopologyFile(file);
  const folder = stackFolder(root, topology.stack);
  return withRunningVersion({ name: topology.stack, root, folder, file, topology, warnings });
}

export function openStack(name: string, root: string = projectRoot()): Stack {
  return openStackFile(findTopologyFile(name, root), root);
}

export function isProdExample({ topology, file }: Stack): boolean {
  return topology.kind === "prod" && isExampleFile(file);
}

function selectionPath(root: string): string {
  return path.join(root, ".nestor", "selected-stack");
}

/** The stack that commands use when they are given neither `-s` nor `-f`. */
export function selectedStack(root: string): string | undefined {
  return readIfPresent(selectionPath(root))?.trim() || undefined;
}

export function selectStack(name: string, root: string): void {
  writeAtomically(selectionPath(root), `${name}\n`, 0o644);
}
