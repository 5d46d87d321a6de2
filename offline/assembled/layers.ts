import fs from "node:fs";
import path from "node:path";
import { attempt, run } from "../../adapters/system/process";
import type { Entry, Layer } from "./image-folder";

const MACHINE = process.arch === "arm64" ? "aarch64" : "x86_64";
export const LIBRARY_FOLDER = `/usr/lib/${MACHINE}-linux-gnu`;
const LOADER = process.arch === "arm64" ? "/lib/ld-linux-aarch64.so.1" : "/lib64/ld-linux-x86-64.so.2";

function loaderOf(debian: string): string {
  return path.join(debian, LIBRARY_FOLDER, path.basename(LOADER));
}

async function librariesOf(debian: string, program: string): Promise<[string, Entry][]> {
  const isStatic = (await attempt(loaderOf(debian), ["--verify", program])).exitCode !== 0;
  if (isStatic) return [];
  const listing = await run(loaderOf(debian), ["--library-path", debian + LIBRARY_FOLDER, "--list", program]);
  const libraries = [...listing.matchAll(/^\s*(\S+) => (.+) \(0x/gm)].map(
    ([, name = "", file = ""]): [string, Entry] => [path.resolve(LIBRARY_FOLDER, name), { copyOf: file }],
  );
  // A program that loads no library still needs the loader, which the listing then leaves out.
  return [...libraries, [LOADER, { copyOf: loaderOf(debian) }]];
}

/** Programs, by their path in the image, with the libraries that they load from the tree `debian`. */
export async function programs(debian: string, files: Readonly<Record<string, string>>): Promise<Layer> {
  const libraries = await Promise.all(Object.values(files).map((file) => librariesOf(debian, file)));
  const copies = Object.entries(files).map(([target, copyOf]): [string, Entry] => [target, { copyOf }]);
  return Object.fromEntries([...libraries.flat(), ...copies]);
}

/** Debian's own programs, each at the path that it has there. */
export function debianPrograms(debian: string, files: readonly string[]): Promise<Layer> {
  return programs(debian, Object.fromEntries(files.map((file) => [file, debian + file])));
}

export function links(folder: string, names: readonly string[], linkTo: string): Layer {
  return Object.fromEntries(names.map((name) => [`${folder}/${name}`, { linkTo }]));
}

/** The files and links of `folder` in `tree`, at the same path. */
export function copyOfFolder(tree: string, folder: string): Layer {
  const entries = fs.readdirSync(tree + folder, { recursive: true, encoding: "utf8" }).flatMap((name) => {
    const file = path.join(tree, folder, name);
    const kind = fs.lstatSync(file);
    if (kind.isDirectory()) return [];
    return [[`${folder}/${name}`, kind.isSymbolicLink() ? { linkTo: fs.readlinkSync(file) } : { copyOf: file }]];
  });
  return Object.fromEntries(entries) as Layer;
}

/** The account files, with root, nobody and perhaps one ordinary user. */
export function accounts(user?: { name: string; id: number; home: string }): Layer {
  const all = [
    { name: "root", id: 0, home: "/root" },
    { name: "nobody", id: 65534, home: "/" },
    ...(user ? [user] : []),
  ];
  return {
    "/etc/passwd": { text: all.map(({ name, id, home }) => `${name}:x:${id}:${id}::${home}:/bin/sh\n`).join("") },
    "/etc/group": { text: all.map(({ name, id }) => `${name}:x:${id}:\n`).join("") },
    ...(user ? { [user.home]: { folderMode: 0o755, owner: user.id } } : {}),
  };
}

/** The first layer of every image: a shell and the usual small commands. */
export async function busyboxLayer(debian: string): Promise<Layer> {
  const busybox = path.join(debian, "usr/bin/busybox");
  const commands = (await run(busybox, ["--list"])).trim().split("\n");
  return {
    ...links("/bin", commands, "busybox"),
    "/bin/busybox": { copyOf: busybox },
    "/usr/bin/env": { linkTo: "/bin/busybox" },
    "/root": { folderMode: 0o700 },
    "/tmp": { folderMode: 0o1777 },
    ...accounts(),
  };
}
