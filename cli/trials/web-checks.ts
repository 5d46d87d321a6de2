import { awaitGate } from "../../adapters/verdicts/checks/gate";
import { findNodeUrls, type NodeUrl } from "../../adapters/kube/node-urls";
import { describeFailure, lastLines } from "../../adapters/system/process";
import { poll } from "../../adapters/system/wait";
import { TRIAL_PORT, TRIAL_WEB } from "../../components/bricks/trial-web";
import { classifyHttp } from "../../model/verdicts/health/answers";
import { combine, fail, ok, type Finding } from "../../model/verdicts/health/live";
import { storageClassOf } from "../../model/topology/storage";
import { hasStorage, WEB_PORT, type Trial } from "./trial";

const { namespace, name } = TRIAL_WEB;

export function checkSmoke(trial: Trial): Promise<Finding> {
  const { topology } = trial.stack;
  const onClaim = hasStorage(topology);
  return trial.withWeb({ onClaim }, async () => {
    const [pod, { url, text }] = await Promise.all([trial.webPod(), trial.page()]);
    if (text !== pod.metadata.name) return fail(`${url} does not serve what the pod ${pod.metadata.name} wrote`);
    const place = onClaim ? `a claim of ${storageClassOf(topology)}` : "scratch space (the topology has no storage)";
    return ok(`a pod on ${pod.spec?.nodeName} wrote to ${place}, and served it at ${url}`);
  });
}

export function checkStorage(trial: Trial): Promise<Finding> {
  return trial.withWeb({ onClaim: true }, async () => {
    const writer = (await trial.webPod()).metadata.name;
    await trial.kubectl.deleteAndWait({ resource: "pod", namespace, name: writer }, 120);
    await trial.untilServed();
    const [reader, { text }] = await Promise.all([trial.webPod(), trial.page()]);
    if (text !== writer) return fail(`what ${writer} wrote to its claim was lost with it`);
    return ok(`${reader.metadata.name} reads what ${writer} wrote before it was deleted`);
  });
}

export function checkDns(trial: Trial): Promise<Finding> {
  const hosts = [name, `${name}.${namespace}`, `${name}.${namespace}.svc.cluster.local`];
  return trial.withWeb({ onClaim: false }, async () => {
    const pod = (await trial.webPod()).metadata.name;
    const findings = hosts.map(async (host) => {
      const fetch = ["exec", "-n", namespace, pod, "--", "wget", "-qO-", `http://${host}:${TRIAL_PORT}/`];
      const outcome = await trial.kubectl.attempt(fetch, { timeoutSeconds: 30 });
      if (outcome.stdout.trim() === pod) return ok(host);
      return fail(`a pod can't reach ${host}: ${lastLines(describeFailure(outcome), 2)}`);
    });
    return combine(await Promise.all(findings), `a pod reaches its Service as ${hosts.join(", ")}`);
  });
}

/** Each node programs a new port in its own time. */
function askPatiently(trial: Trial, target: NodeUrl): Promise<Finding> {
  let tries = 0;
  const ask = async (): Promise<Finding> => classifyHttp(target.url, await trial.ask(target));
  return poll({ pauseMs: 1000 }, ask, ({ status }) => status === "ok" || ++tries === 10);
}

export function checkExposure(trial: Trial): Promise<Finding> {
  const nodes = trial.stack.topology.nodes.map((node) => node.name);
  return trial.withWeb({ onClaim: false }, async () => {
    await awaitGate(trial.stack, { checks: [{ kind: "nodes-ready", nodes }], timeoutSeconds: 0 });
    const found = await findNodeUrls(trial.kubectl, WEB_PORT);
    if ("problem" in found) return fail(found.problem);
    const findings = found.map((target) => askPatiently(trial, target));
    return combine(await Promise.all(findings), `a node port answers at ${found.map(({ url }) => url).join(", ")}`);
  });
}
