// Plays the kubelet for the checks' Jobs: runs their real scripts on this machine, against servers on loopback.
import execa from "execa";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import type net from "node:net";
import os from "node:os";
import path from "node:path";
import { json } from "node:stream/consumers";
import { pathOf, type ApiClient } from "./api-client";
import { freePorts } from "./api-server";

export class ProbeRunner {
  /** The state of each run, as Marquez keeps it. */
  readonly runs = new Map<string, string>();
  marquezKeepsRuns = true;
  enforcesPolicies = true;
  private readonly started = new Set<string>();
  private readonly marquez = http.createServer(async (request, response) => {
    if (request.method === "POST" && request.url === "/api/v1/lineage") {
      const { run, eventType }: any = await json(request);
      if (this.marquezKeepsRuns) this.runs.set(run.runId, eventType === "COMPLETE" ? "COMPLETED" : "RUNNING");
      return void response.writeHead(201).end();
    }
    const id = request.url!.replace("/api/v1/jobs/runs/", "");
    response.writeHead(this.runs.has(id) ? 200 : 404).end(JSON.stringify({ id, state: this.runs.get(id) }));
  });

  constructor(private readonly api: ApiClient) {}

  async runNewJobs() {
    if (!this.marquez.listening) await once(this.marquez.listen(0, "127.0.0.1"), "listening");
    for (const job of await this.api.list("batch/v1", "Job")) {
      if (this.started.has(job.metadata.uid)) continue;
      this.started.add(job.metadata.uid);
      await this.run(job);
    }
  }

  close() {
    this.marquez.close();
  }

  private async mayReach443(namespace: string) {
    const policies = await this.api.list("networking.k8s.io/v1", "NetworkPolicy");
    return policies
      .filter(({ metadata, spec }) => metadata.namespace === namespace && !spec.podSelector.matchLabels)
      .flatMap(({ spec }) => spec.egress ?? [])
      .filter(({ to }) => to?.some((peer: any) => peer.ipBlock) ?? true)
      .some(({ ports }) => ports?.some(({ port }: any) => port === 443) ?? true);
  }

  private async run({ apiVersion, kind, metadata: { namespace, name, uid }, spec: { template } }: any) {
    const { port } = this.marquez.address() as net.AddressInfo;
    const isOpen = !this.enforcesPolicies || (await this.mayReach443(namespace));
    const [container] = template.spec.containers;
    const env = {
      ...Object.fromEntries(container.env.map((variable: any) => [variable.name, variable.value])),
      MARQUEZ_URL: `http://127.0.0.1:${port}`,
      TARGET_HOST: "127.0.0.1",
      TARGET_PORT: String(isOpen ? port : (await freePorts(1))[0]),
      REPORT_FILE: path.join(os.tmpdir(), `nestor-report-${uid}`),
    };
    await execa(process.execPath, container.command.slice(1), { env });
    const terminated = { exitCode: 0, message: fs.readFileSync(env.REPORT_FILE, "utf8") };
    fs.rmSync(env.REPORT_FILE);
    const metadata = { ...template.metadata, namespace, name, ownerReferences: [{ apiVersion, kind, name, uid }] };
    const pod = { apiVersion: "v1", kind: "Pod", metadata, spec: template.spec };
    const created = await this.api.create(pod);
    if (created.code !== 201) throw new Error(created.body.message);
    const containerStatuses = [{ name: container.name, state: { terminated } }];
    await this.api.call("PATCH", `${pathOf(pod)}/status`, { status: { phase: "Succeeded", containerStatuses } });
  }
}
