// Servers whose control nodes watch, with receivers on this machine.
import { stringify } from "yaml";
import { closeConnections } from "../../adapters/hosts/ssh";
import { taggedImage } from "../../model/upstream/images";
import { rewrite } from "./day-two";
import { startHosts } from "./hosts";
import { benchOf } from "./mounted";
import { createProject } from "./project";
import { startReceivers } from "./receivers";

/** Servers named cp… are control nodes. */
export async function watchedServers(names: string[], images: string[] = []) {
  const project = createProject();
  const prod = benchOf(project, "site", { PULUMI_CONFIG_PASSPHRASE: "only-for-this-test" });
  const hosts = await startHosts(names);
  const [supply, receivers] = await Promise.all([
    hosts.supply(images.map(taggedImage)),
    startReceivers(hosts.ownAddress),
  ]);
  const sh = (host: string, script: string) => hosts.exec(host, ["sh", "-ec", `PATH=/usr/local/sbin:$PATH\n${script}`]);
  let [mailed, posted] = [0, 0];
  return {
    ...{ prod, hosts, receivers, sh },
    declare(rest: object) {
      const roles = (name: string) => (name.startsWith("cp") ? ["control", "worker"] : ["worker"]);
      const nodes = names.map((name) => ({ name, roles: roles(name), address: hosts.addresses[name] }));
      const ssh = { user: hosts.user, key: hosts.key };
      rewrite(
        prod,
        stringify({ ...supply, ...receivers.keys(supply), ssh, nodes, network: { cni: "bridge" }, ...rest }),
      );
    },
    /** The subjects that have come since the last call, sorted. The webhook must have got the same. */
    async news() {
      const [mails, posts] = [(await receivers.mails()).slice(mailed), receivers.posts.slice(posted)];
      [mailed, posted] = [mailed + mails.length, posted + posts.length];
      const subjects = mails.map(({ Subject }) => Subject.trim()).sort();
      expect(posts.map(({ text }) => text.split("\n")[0].trim()).sort()).toEqual(subjects);
      return subjects;
    },
    /** Leaves the node's certificates, and its admin.conf, 20 days. */
    ageCertificates: (host: string) =>
      sh(
        host,
        `printf 'apiVersion: kubeadm.k8s.io/v1beta4\\nkind: ClusterConfiguration\\ncertificateValidityPeriod: 480h\\n' >/root/short.yaml
        kubeadm certs renew all --config /root/short.yaml`,
      ),
    async stop() {
      await closeConnections(project.stack("site"));
      await Promise.all([hosts.stop(), receivers.stop()]);
      project.remove();
    },
  };
}

export type Watched = Awaited<ReturnType<typeof watchedServers>>;
