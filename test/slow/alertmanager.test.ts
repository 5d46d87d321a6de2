// The real Alertmanager, with the configuration and the files that `monitoring` gives it. No cluster is needed.
import execa from "execa";
import { spawn } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { resolvePhases } from "../../components/base/resolve";
import { revealedText } from "../../model/phase/placeholders";
import { ownObjects } from "../../model/phase/plan-contents";
import { unpackedDebian } from "../../offline/assembled/debian";
import { freePorts } from "../support/api-server";
import { soon } from "../support/day-two";
import { createProject } from "../support/project";
import { HOOK_TOKEN, PASSWORD, startReceivers } from "../support/receivers";
import { MISSING_SOURCES } from "../support/running-platform";
import { given } from "../support/skip";
import { topologyText } from "../support/topology";

jest.setTimeout(300_000);

/** An address of the tests' own closed network. */
const OWN = "192.0.2.78";

const withChart = given(!MISSING_SOURCES.includes("kube-prometheus-stack"), "its chart in the cache", test);

withChart("an alert and its end reach the relay and the webhook, and Watchdog reaches nobody", async () => {
  await execa("ip", ["address", "replace", `${OWN}/32`, "dev", "lo"]);
  const [tree, receivers, [port]] = await Promise.all([
    unpackedDebian(
      console.error,
      ["prometheus", "prometheus-alertmanager", "prometheus-node-exporter", "postgresql-18-pgvector"],
      "forky",
    ),
    startReceivers(OWN),
    freePorts(1),
  ]);
  const without = ["grafana", "loki"];
  const project = createProject({
    topologies: { lab: topologyText({ layers: ["monitoring"], without, ...receivers.keys() }) },
  });
  const stack = project.stack("lab");
  const objects = ownObjects((await resolvePhases(stack)).find(({ name }) => name === "monitoring")!.plan) as any[];
  const named = (name: string) => objects.find(({ metadata }) => metadata.name === name);
  expect(JSON.stringify(objects)).not.toContain(HOOK_TOKEN);
  expect(revealedText(named("alert-receivers").stringData["smtp-password"])).toBe(PASSWORD);
  const ports = receivers
    .keys()
    .alerts.to.slice(1)
    .map((url) => new URL(url).port);
  expect(named("alerts-egress").spec.egress[0].ports.map((it) => String(it.port))).toEqual([
    receivers.keys().alerts.smtp.host.split(":")[1],
    ...ports,
  ]);

  expect(objects.find(({ kind }) => kind === "Alertmanager").spec).toMatchObject({
    secrets: ["alert-receivers"],
    containers: [{ name: "alertmanager", env: [{ name: "SSL_CERT_DIR" }] }],
  });
  // This is a bench.
  const rules = JSON.stringify(objects.filter(({ kind }) => kind === "PrometheusRule"));
  expect(["NodeClockSkewDetected", "NodeClockNotSynchronising"].map((it) => rules.includes(it))).toEqual([true, false]);

  const { data } = objects.find((it) => it.kind === "Secret" && it.data?.["alertmanager.yaml"]);
  const config = Buffer.from(data["alertmanager.yaml"], "base64").toString();
  const secrets = path.join(project.root, "secrets");
  for (const [name, text] of Object.entries<string>(named("alert-receivers").stringData))
    project.write(`secrets/alert-receivers/${name}`, revealedText(text));
  project.write(
    "alertmanager.yaml",
    config.replaceAll("/etc/alertmanager/secrets", secrets).replace(/(group_(wait|interval)): \w+/g, "$1: 1s"),
  );

  // Debian's build reads its templates from /usr/share/prometheus.
  const inTree = (program: string, ...args: string[]) => [
    ...["--mount", "sh", "-ec", 'mount --bind "$0/usr/share" /usr/share; exec "$@"', tree],
    ...[`${tree}/usr/bin/${program}`, ...args],
  ];
  const amtool = (...args: string[]) => execa("unshare", inTree("amtool", ...args), { cwd: project.root });
  expect((await amtool("check-config", "alertmanager.yaml")).stdout).toContain("SUCCESS");
  const flags = ["--config.file=alertmanager.yaml", "--storage.path=data", "--cluster.listen-address="];
  const log = fs.openSync(path.join(project.root, "log"), "w");
  const server = spawn(
    "unshare",
    inTree("prometheus-alertmanager", ...flags, `--web.listen-address=127.0.0.1:${port}`),
    {
      cwd: project.root,
      env: { PATH: process.env.PATH, SSL_CERT_DIR: `${secrets}/alert-receivers` },
      stdio: ["ignore", log, log],
    },
  );
  const add = (...args: string[]) => amtool("alert", "add", `--alertmanager.url=http://127.0.0.1:${port}`, ...args);
  const told = (...states: string[]) =>
    soon(async () => {
      const subjects = (await receivers.mails()).map(({ Subject }) => Subject);
      expect(subjects).toEqual(states.map((state) => expect.stringMatching(new RegExp(`${state}.*FanIsLoud`, "i"))));
      expect(receivers.posts.map(({ status }) => status)).toEqual(states);
    }, 120).catch((error) => Promise.reject(new Error(`${error.message}\n${project.read("log")}`)));
  try {
    await soon(() => add("alertname=Watchdog"));
    await add("alertname=FanIsLoud");
    await told("firing");
    await add("alertname=FanIsLoud", `--end=${new Date(Date.now() + 2000).toISOString()}`);
    await told("firing", "resolved");
  } finally {
    server.kill("SIGKILL");
    await receivers.stop();
    project.remove();
  }
});
