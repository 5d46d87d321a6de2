// The pull half of the OCI distribution API, over a mirror's images.
import fs from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import path from "node:path";
import send from "send";
import { sha256 } from "../../../model/common/digest";
import { imageFolderName } from "../../../model/upstream/site-images";
import { entriesOf } from "../../system/files";

const REQUEST = /^\/v2\/([a-z0-9._/-]+)\/(manifests|blobs)\/(sha256:[0-9a-f]{64}|\w[\w.-]*)$/;

function answer(response: ServerResponse, status: number, body: Buffer | string, headers: object = {}): void {
  const length = Buffer.byteLength(body);
  response.writeHead(status, { "content-type": "application/json", "content-length": length, ...headers }).end(body);
}

/** The folders of a repository's images, with what follows its name in each. containerd names the registry. */
function foldersOf(images: string, registry: string | null, repository: string): { folder: string; tag: string }[] {
  const prefix = imageFolderName(`${repository}:`);
  return entriesOf(images).flatMap((name) => {
    const [, host, rest = ""] = /^([^_]+(?:_\d+(?=_))?)_(.*)$/.exec(name) ?? [];
    if (!rest.startsWith(prefix) || (registry && imageFolderName(registry) !== host)) return [];
    return { folder: path.join(images, name), tag: rest.slice(prefix.length).replace(/_sha256_\w+$/, "") };
  });
}

function manifestOf(folders: ReturnType<typeof foldersOf>, reference: string): Buffer | undefined {
  return folders
    .flatMap(({ folder, tag }) =>
      ["manifest.json", `${reference.replace("sha256:", "")}.manifest.json`].flatMap((name) => {
        const file = path.join(folder, name);
        const content = fs.existsSync(file) && fs.readFileSync(file);
        return content && [tag, `sha256:${sha256(content)}`].includes(reference) ? content : [];
      }),
    )
    .at(0);
}

function mediaTypeOf(manifest: Buffer): string {
  const { mediaType, manifests } = JSON.parse(manifest.toString()) as { mediaType?: string; manifests?: unknown };
  return mediaType ?? `application/vnd.oci.image.${manifests ? "index" : "manifest"}.v1+json`;
}

export function serveImage(images: string, url: URL, request: IncomingMessage, response: ServerResponse): void {
  response.setHeader("docker-distribution-api-version", "registry/2.0");
  if (/^\/v2\/?$/.test(url.pathname)) return answer(response, 200, "{}");
  const [, repository = "", kind, reference = ""] = REQUEST.exec(url.pathname) ?? [];
  const folders = kind ? foldersOf(images, url.searchParams.get("ns"), repository) : [];

  const manifest = kind === "manifests" && manifestOf(folders, reference);
  if (manifest) {
    const headers = { "content-type": mediaTypeOf(manifest), "docker-content-digest": `sha256:${sha256(manifest)}` };
    return answer(response, 200, manifest, headers);
  }
  const blob = kind === "blobs" && /^sha256:(.*)/.exec(reference)?.[1];
  const holder = blob && folders.find(({ folder }) => fs.existsSync(path.join(folder, blob)));
  if (holder) {
    response.setHeader("docker-content-digest", reference);
    return void send(request, blob, { root: holder.folder }).pipe(response);
  }
  const code = kind === "blobs" ? "BLOB_UNKNOWN" : "MANIFEST_UNKNOWN";
  answer(response, 404, JSON.stringify({ errors: [{ code, message: "this mirror does not hold it" }] }));
}
