// The images of a mirror. Each is a folder, as skopeo's `dir:` transport has it.
import fs from "node:fs";
import path from "node:path";
import { NestorError } from "../../../model/common/errors";
import { pinnedImage } from "../../../model/upstream/images";
import { withoutDigest } from "../../../model/upstream/images/cluster";
import { imageFolderName, pullReference } from "../../../model/upstream/site-images";
import { loginUrl } from "../../../model/cluster/package-sources/registries";
import { attempt, describeFailure, run } from "../../system/process";
import { inScratchFolder } from "../../system/files";
import { installSystemPackages } from "../../toolchain/apt";
import { buildOnce } from "../../toolchain/cache";
import { packagesIn } from "./apt-download";
import { kubernetesRelease } from "./packages";
import { obtain, type Origins, type Piece, type MirrorFill } from "./pieces";

/** With `whole`, every architecture, byte for byte, so that the pinned digest still holds at the other end. */
export async function copyImage(from: string, to: string, whole: boolean = true): Promise<void> {
  const flags = ["--quiet", "--retry-times=2", "--preserve-digests", ...(whole ? ["--all"] : [])];
  const outcome = await attempt("skopeo", ["copy", ...flags, from, to]).catch(() => {
    throw new NestorError("Images are copied with skopeo, which is not on PATH. Install that package.");
  });
  if (outcome.exitCode !== 0) throw new NestorError(`Cannot copy ${from} to ${to}: ${describeFailure(outcome)}`);
}

/** `image` is as a container names it. One that it names by tag is still fetched by its pinned digest. */
export async function imagePiece(image: string, how: MirrorFill): Promise<Piece> {
  const [original, whole] = [pullReference(pinnedImage(image)), image !== withoutDigest(image)];
  const upstream = {
    url: `${loginUrl(image.replace(/\/.*/, ""), undefined)}/`,
    entry: { name: `image-${path.basename(image).replace(/[:@].*/, "")}`, pins: [original, whole] },
    async make(folder: string): Promise<void> {
      await installSystemPackages({ skopeo: "skopeo" }, how.progress);
      how.progress(`${image}: copying`);
      await copyImage(`docker://${original}`, `dir:${folder}`, whole);
    },
  };
  const assembled: Origins["assembled"] = ({ assembledImage }) => assembledImage(image, how.progress);
  return { place: `images/${imageFolderName(image)}`, ...(await obtain({ what: image, upstream, assembled }, how)) };
}

/** Only that release's kubeadm knows them. */
export async function kubeadmImages(version: string, how: MirrorFill): Promise<string[]> {
  const { folder: packages } = await kubernetesRelease(version, how);
  const folder = await buildOnce({ name: "kubeadm-images", pins: version }, how.progress, (target) =>
    inScratchFolder(async (scratch) => {
      const kubeadm = packagesIn(packages).filter((file) => path.basename(file).startsWith("kubeadm_"));
      await run("dpkg-deb", ["--extract", ...kubeadm, scratch]);
      const list = ["config", "images", "list", `--kubernetes-version=${version}`];
      fs.writeFileSync(path.join(target, "list"), await run(path.join(scratch, "usr/bin/kubeadm"), list));
    }),
  );
  return fs.readFileSync(path.join(folder, "list"), "utf8").trim().split("\n");
}
