// Servers with a second interface, on a network that stands for the internet and holds one other machine.
import execa from "execa";
import { randomBytes } from "node:crypto";
import { startHosts } from "./hosts";
import type { Bench } from "./mounted";
import { succeeds } from "./project";

export async function startServers(names: string[]) {
  const hosts = await startHosts(names);
  const outside = `outside-${randomBytes(4).toString("hex")}`;
  const ip = (...lines: string[]) => execa("ip", ["-netns", outside, "-batch", "-"], { input: lines.join("\n") });
  const publicAddresses = Object.fromEntries(names.map((name, index) => [name, `203.0.113.${index + 11}`]));
  await execa("ip", ["netns", "add", outside]);
  await ip("link add name wan type bridge", "address add 203.0.113.1/24 dev wan", "link set dev wan up");
  for (const name of names) {
    await ip(`link add name ${name} type veth peer name eth1 netns ${await hosts.pidOf(name)}`);
    await ip(`link set dev ${name} master wan up`);
    await hosts.exec(name, ["sh", "-c", `ip address add ${publicAddresses[name]}/24 dev eth1; ip link set eth1 up`]);
  }
  return {
    ...hosts,
    publicAddresses,
    nodes: names.map((name, index) => ({
      name,
      roles: index === 0 ? ["control", "worker"] : ["worker"],
      address: hosts.addresses[name],
    })),
    /** Those of the ports that take a connection from the outside machine, on each server's second address. */
    async openOutside(ports: number[]) {
      const knocks = Object.values(publicAddresses).flatMap((address) =>
        ports.map(async (port) => {
          const knock = ["netns", "exec", outside, "timeout", "3", "bash", "-c", `: </dev/tcp/${address}/${port}`];
          return (await execa("ip", knock, { reject: false })).exitCode === 0 ? port : [];
        }),
      );
      return [...new Set((await Promise.all(knocks)).flat())].sort((one, other) => one - other);
    },
    stop: () => hosts.stop().finally(() => execa("ip", ["netns", "delete", outside])),
  };
}

export type Servers = Awaited<ReturnType<typeof startServers>>;

/** The URLs and the passwords that `access` prints, by endpoint. */
export async function accessOf(bench: Bench) {
  const rows = (await succeeds(bench.nestor("access", "--passwords"))).stdout;
  const column = (pattern: RegExp) => Object.fromEntries([...rows.matchAll(pattern)].map(([, id, it]) => [id!, it!]));
  return { urls: column(/(\S+) +(?:match|extra) +(\w+:\/\/\S+)/g), passwords: column(/^(\S+) +\S+ +(\w{32}) *$/gm) };
}

export const portsOf = (urls: Record<string, string>) => Object.values(urls).map((url) => Number(new URL(url).port));

export const basic = (password = "") => ({ authorization: `Basic ${btoa(`admin:${password}`)}` });
