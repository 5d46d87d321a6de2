// A site as a provider hands it over: bare hosts with a second, private interface, behind a bastion.
import execa from "execa";
import path from "node:path";
import { stringify } from "yaml";
import { run } from "../../adapters/system/process";
import { closeConnections } from "../../adapters/hosts/ssh";
import { PREBUILT_MINOR, resolveVersion } from "../../model/topology/versions";
import { startHosts } from "./hosts";
import { benchOf } from "./mounted";
import { createProject, succeeds } from "./project";

/** The router's own address on the private network, which the operator has no route to. */
export const SERVICES = "192.168.77.1";
export const BUNDLE = "bundle";
export const VERSION = resolveVersion(PREBUILT_MINOR, "bundle");

/** What the first installer of these servers left: the same repositories, under keys of its own. */
export const ORIGINAL_SOURCES = {
  docker: "URIs: https://download.docker.com/linux/debian\nSuites: trixie\nComponents: stable",
  kubernetes: "URIs: https://pkgs.k8s.io/core:/stable:/v1.34/deb/\nSuites: /",
};

export async function startSite(count: number) {
  const names = Array.from({ length: count }, (_, index) => `srv${index + 1}`);
  const hosts = await startHosts([...names, "bastion"], {
    bare: true,
    behindBastion: { hosts: names, bastion: "bastion" },
  });
  const project = createProject();
  const prod = benchOf(project, "prod", { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" });
  const privateAddress = (name: string) => `192.168.77.${10 + names.indexOf(name) + 1}`;
  const onRouter = (...lines: string[]) => run("ip", ["-n", hosts.router, "-batch", "-"], { input: lines.join("\n") });
  const shell = (host: string, script: string, ...args: string[]) =>
    hosts.exec(host, ["sh", "-ec", script, "sh", ...args]);
  const write = (host: string, file: string, text: string) =>
    shell(host, 'mkdir -p "${1%/*}"; printf %s "$2" >"$1"', file, text);
  const services: execa.ExecaChildProcess[] = [];
  let plugs = 0;

  async function plug(name: string) {
    const port = `private${++plugs}`;
    await onRouter(
      `link add ${port} type veth peer name eth1 netns ${await hosts.pidOf(name)}`,
      `link set ${port} master private up`,
    );
    await shell(name, `ip address add ${privateAddress(name)}/24 dev eth1; ip link set eth1 up`);
  }

  await onRouter("link add private type bridge", `address add ${SERVICES}/24 dev private`, "link set private up");
  for (const name of names) await plug(name);

  return {
    names,
    hosts,
    project,
    prod,
    privateAddress,
    shell,
    write,

    declare({ site, ...rest }: Record<string, any>) {
      const nodes = names.map((name, index) => ({
        name,
        roles: index === 0 ? ["control", "worker"] : ["worker"],
        address: hosts.addresses[name],
        private_address: privateAddress(name),
      }));
      const ssh = { user: hosts.user, key: hosts.key, bastion: hosts.bastion };
      project.write(
        "topologies/prod.yaml",
        stringify({
          target_kind: "prod",
          kubernetes: { version: VERSION },
          ssh,
          nodes,
          backups: "none",
          alerts: "none",
          site: { stand_ins: true, ...site },
          ...rest,
        }),
      );
    },

    makeBundle: () => succeeds(prod.nestor("artifact", "bundle", BUNDLE, "--complete")),

    /** Runs a server beside the hosts, until the site stops. Returns once its output has `sign`. */
    async serve(command: string[], sign: RegExp) {
      const options = { cwd: project.root, env: project.env, all: true, reject: false };
      const service = execa("ip", ["netns", "exec", hosts.router, ...command], options);
      services.push(service);
      let output = "";
      await new Promise<void>((resolve, reject) => {
        service.all!.on("data", (chunk) => sign.test((output += chunk)) && resolve());
        void service.then(() => reject(new Error(`${command.join(" ")} ended:\n${output}`)));
      });
      return { output: () => output, stop: () => (service.kill("SIGKILL"), service) };
    },

    serveBundle(listen: string) {
      return this.serve([path.join(project.root, "nestor"), "mirror", "serve", BUNDLE, "--listen", listen], /Serving/);
    },

    async leaveOriginalSources(host: string) {
      for (const [name, stanza] of Object.entries(ORIGINAL_SOURCES)) {
        await shell(host, `touch /etc/apt/keyrings/${name}.asc`);
        await write(
          host,
          `/etc/apt/sources.list.d/${name}.sources`,
          `Types: deb\n${stanza}\nSigned-By: /etc/apt/keyrings/${name}.asc\n`,
        );
      }
    },

    async restartHosts() {
      await Promise.all(names.map((name) => hosts.powerOff(name)));
      await closeConnections(project.stack("prod"));
      await Promise.all(names.map((name) => hosts.powerOn(name).then(() => plug(name))));
    },

    async stop() {
      for (const service of services) service.kill("SIGKILL");
      await Promise.all(services);
      await closeConnections(project.stack("prod")).finally(hosts.stop);
      project.remove();
    },
  };
}

export type TestSite = Awaited<ReturnType<typeof startSite>>;
