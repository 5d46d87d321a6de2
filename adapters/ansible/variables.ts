import { clusterSettings, type ClusterSettings } from "../../model/kubeadm-settings";
import { readRecord } from "../identity-record";
import { driverOf } from "../machines/driver";
import type { Stack } from "../stack";

/** What every playbook knows of the stack, as the variable `nestor`. */
export async function settingsOf(stack: Stack): Promise<ClusterSettings> {
  const vip = stack.topology.network.balancer ? await (await driverOf(stack)).virtualAddress(stack) : undefined;
  return clusterSettings(stack.topology, readRecord(stack), vip);
}

/** JSON keeps `false` a boolean, and the mark keeps Ansible from reading a string as a template. */
export function serializeVariables(variables: Readonly<Record<string, unknown>>): string {
  const mark = (value: unknown): unknown => {
    if (typeof value === "string") return { __ansible_unsafe: value };
    if (Array.isArray(value)) return value.map(mark);
    if (typeof value !== "object" || value === null) return value;
    return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, mark(inner)]));
  };
  return JSON.stringify(mark(variables));
}
