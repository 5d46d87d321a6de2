import fs from "node:fs";
import path from "node:path";
import { buffer } from "node:stream/consumers";
import { pack, type Header, type Pack } from "tar-stream";
import { sha256 } from "../../model/common/digest";
import { ARCHITECTURE } from "../../adapters/upstream/mirror/pieces";

export type Entry =
  | { readonly copyOf: string; readonly setsIds?: true }
  | { readonly text: string }
  | { readonly linkTo: string }
  | { readonly folderMode: number; readonly owner?: number };

/** Entries by their absolute path in the image. */
export type Layer = Readonly<Record<string, Entry>>;

export interface ImageConfig {
  readonly Entrypoint?: readonly string[];
  readonly Cmd?: readonly string[];
  readonly User?: string;
  readonly Env?: readonly string[];
  readonly WorkingDir?: string;
}

export interface Image {
  readonly reference: string;
  readonly layers: readonly Layer[];
  readonly config: ImageConfig;
}

const SEARCH_PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/** The same files give the same layer, which a node then unpacks once. */
const mtime = new Date(0);

/** The file capability CAP_SETGID. With CAP_SETUID its mask is no longer ASCII, and tar-stream writes UTF-8 only. */
const CAPABILITY = { key: "SCHILY.xattr.security.capability", head: "\x01\0\0\x02" };
const SETS_GID = { [CAPABILITY.key]: `${CAPABILITY.head}\x40`.padEnd(20, "\0") };

function withSetuid(tar: Buffer): Buffer {
  const before = `${CAPABILITY.key}=${CAPABILITY.head}`;
  for (let at = -1; (at = tar.indexOf(before, at + 1)) >= 0;) tar[at + before.length] = 0xc0;
  return tar;
}

function withParents(layer: Layer): [string, Entry][] {
  const entries = new Map(Object.entries(layer));
  for (const file of entries.keys()) {
    const parent = path.posix.dirname(file);
    if (parent !== "/" && !entries.has(parent)) entries.set(parent, { folderMode: 0o755 });
  }
  return [...entries].sort(([one], [other]) => (one < other ? -1 : 1));
}

async function addEntry(tar: Pack, file: string, entry: Entry): Promise<void> {
  const header: Partial<Header> & { name: string } = { name: file.slice(1), mode: 0o755, mtime };
  if ("copyOf" in entry)
    tar.entry({ ...header, ...(entry.setsIds && { pax: SETS_GID }) }, await fs.promises.readFile(entry.copyOf));
  else if ("text" in entry) tar.entry({ ...header, mode: entry.text.startsWith("#!") ? 0o755 : 0o644 }, entry.text);
  else if ("linkTo" in entry) tar.entry({ ...header, type: "symlink", linkname: entry.linkTo });
  else
    tar.entry({ ...header, type: "directory", mode: entry.folderMode, uid: entry.owner ?? 0, gid: entry.owner ?? 0 });
}

async function packLayer(layer: Layer): Promise<Buffer> {
  const tar = pack();
  for (const [file, entry] of withParents(layer)) await addEntry(tar, file, entry);
  tar.finalize();
  return withSetuid(await buffer(tar));
}

/** Writes an OCI image as skopeo's `dir:` transport does. */
export async function writeImage(folder: string, { reference, layers, config }: Image): Promise<void> {
  const store = (kind: string, content: Buffer): { mediaType: string; digest: string; size: number } => {
    const name = sha256(content);
    fs.writeFileSync(path.join(folder, name), content);
    return { mediaType: `application/vnd.oci.image.${kind}`, digest: `sha256:${name}`, size: content.length };
  };
  const stored = [];
  for (const layer of layers) stored.push(store("layer.v1.tar", await packLayer(layer)));
  const description = {
    architecture: ARCHITECTURE,
    os: "linux",
    config: { ...config, Env: [SEARCH_PATH, ...(config.Env ?? [])], Labels: { "nestor.stands-in-for": reference } },
    rootfs: { type: "layers", diff_ids: stored.map(({ digest }) => digest) },
  };
  const manifest = {
    schemaVersion: 2,
    mediaType: "application/vnd.oci.image.manifest.v1+json",
    config: store("config.v1+json", Buffer.from(JSON.stringify(description))),
    layers: stored,
  };
  fs.writeFileSync(path.join(folder, "manifest.json"), JSON.stringify(manifest));
  fs.writeFileSync(path.join(folder, "version"), "Directory Transport Version: 1.1\n");
}
