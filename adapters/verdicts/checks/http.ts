import { readFileSync } from "node:fs";
import path from "node:path";
import { NestorError, Unreachable } from "../../../model/common/errors";
import { hiddenHostOf } from "../../machines/dialling";
import { readRecord } from "../../stack/identity-record";
import { driverOf } from "../../machines/driver";
import { requestUrl, type HttpAnswer, type NodeUrl } from "../../kube/node-urls";
import { describeFailure, lastLines } from "../../system/process";
import { packageRoot } from "../../system/project";
import type { Observer } from "./observer";

const TIMEOUT_SECONDS = 4;

/** A node's SSH may be down while its ports answer. This machine then asks, if it has a route to them. */
async function askFromHere({ stack }: Observer, url: string, seconds: number, cause: Unreachable): Promise<HttpAnswer> {
  const target = new URL(url);
  const record = readRecord(stack);
  if (await hiddenHostOf(stack, record?.hosts ?? {}, target.hostname)) throw cause;
  const { host, port } = await (
    await driverOf(stack)
  ).reach(stack, { host: target.hostname, port: Number(target.port) });
  target.host = `${host}:${port}`;
  return requestUrl(target.href, seconds);
}

/** One GET from the node that the URL names, since this machine may have no route to the cluster's network. */
export async function askFromNode(observer: Observer, { node, url }: NodeUrl): Promise<HttpAnswer> {
  const seconds = Math.min(TIMEOUT_SECONDS, observer.secondsLeft());
  const input = readFileSync(path.join(packageRoot, "artifacts", "http-get.py"), "utf8");
  try {
    const outcome = await observer.onNode(node, ["python3", "-IS", "-", url, String(seconds)], { input });
    if (outcome.exitCode === 0) return JSON.parse(outcome.stdout) as HttpAnswer;
    throw new NestorError(`${node} can't ask ${url}: ${lastLines(describeFailure(outcome), 1)}`);
  } catch (error) {
    if (error instanceof Unreachable) return askFromHere(observer, url, seconds, error);
    throw error;
  }
}
