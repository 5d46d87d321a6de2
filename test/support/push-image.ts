import { createHash } from "node:crypto";
import { buffer } from "node:stream/consumers";
import { pack } from "tar-stream";

const OCI = "application/vnd.oci.image";

async function expectStatus(status: number, request: Promise<Response>) {
  const response = await request;
  if (response.status !== status) throw new Error(`${response.url}: ${response.status} ${await response.text()}`);
  return response;
}

const architecture = process.arch === "arm64" ? "arm64" : "amd64";

function tarOf(files: Record<string, Buffer | string>) {
  const archive = pack();
  for (const [path, content] of Object.entries(files)) archive.entry({ name: path, mode: 0o755 }, content);
  archive.finalize();
  return buffer(archive);
}

/** A one-layer image, as `docker save` writes it. */
export async function imageArchive(files: Record<string, Buffer | string>, Cmd: string[]) {
  const layer = await tarOf(files);
  const rootfs = { type: "layers", diff_ids: [`sha256:${createHash("sha256").update(layer).digest("hex")}`] };
  return tarOf({
    "layer.tar": layer,
    "config.json": JSON.stringify({ architecture, os: "linux", config: { Cmd }, rootfs }),
    "manifest.json": JSON.stringify([{ Config: "config.json", RepoTags: ["app:1"], Layers: ["layer.tar"] }]),
  });
}

/** Pushes a one-layer image through the distribution API, as any client would. */
export async function pushImage(url: string, name: string, tag: string, files: Record<string, Buffer | string>) {
  const upload = async (mediaType: string, body: Buffer) => {
    const digest = `sha256:${createHash("sha256").update(body).digest("hex")}`;
    const started = await expectStatus(202, fetch(`${url}/v2/${name}/blobs/uploads/`, { method: "POST" }));
    await expectStatus(201, fetch(`${started.headers.get("location")}&digest=${digest}`, { method: "PUT", body }));
    return { mediaType, digest, size: body.length };
  };
  const layer = await upload(`${OCI}.layer.v1.tar`, await tarOf(files));
  const settings = { architecture, os: "linux", rootfs: { type: "layers", diff_ids: [layer.digest] } };
  const config = await upload(`${OCI}.config.v1+json`, Buffer.from(JSON.stringify(settings)));
  const mediaType = `${OCI}.manifest.v1+json`;
  const body = JSON.stringify({ schemaVersion: 2, mediaType, config, layers: [layer] });
  const headers = { "content-type": mediaType };
  await expectStatus(201, fetch(`${url}/v2/${name}/manifests/${tag}`, { method: "PUT", headers, body }));
}
