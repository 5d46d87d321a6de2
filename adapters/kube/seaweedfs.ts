import { NestorError } from "../../model/common/errors";
import { S3_STORES } from "../../model/topology/storage";
import { hasReadyPod, type Kubectl } from "./kubectl";
import { lastLines } from "../system/process";

const { namespace, service: name } = S3_STORES["local-path"];

/** SeaweedFS's own shell, in its pod, needs no key and no other image. Its exit code says little, so it lists too. */
async function existsAfter(
  kubectl: Kubectl,
  bucket: string,
  change?: string,
): Promise<{ exists: boolean; said: string }> {
  const commands = [...(change ? [`${change} -name ${bucket}`] : []), "s3.bucket.list"];
  const shell = ["weed", "shell", "-master=127.0.0.1:9333", "-filer=127.0.0.1:8888"];
  const output = await kubectl.run(["exec", "-i", "-n", namespace, `deployment/${name}`, "--", ...shell], {
    input: `${commands.join("\n")}\n`,
    timeoutSeconds: 120,
  });
  const listed = [...output.matchAll(/(\S+)\tsize:/g)].map((match) => match[1]);
  return { exists: listed.includes(bucket), said: lastLines(output, 5) };
}

export async function createBucket(kubectl: Kubectl, bucket: string): Promise<void> {
  if ((await existsAfter(kubectl, bucket)).exists) return;
  const { exists, said } = await existsAfter(kubectl, bucket, "s3.bucket.create");
  if (!exists) throw new NestorError(`SeaweedFS did not create the bucket ${bucket}: ${said}`);
}

/** With all that it holds. Returns false, and changes nothing, if SeaweedFS is not running. */
export async function deleteBucket(kubectl: Kubectl, bucket: string): Promise<boolean> {
  if (!(await hasReadyPod(kubectl, { namespace, name }))) return false;
  if (!(await existsAfter(kubectl, bucket)).exists) return true;
  const { exists, said } = await existsAfter(kubectl, bucket, "s3.bucket.delete");
  if (exists) throw new NestorError(`SeaweedFS did not delete the bucket ${bucket}: ${said}`);
  return true;
}
