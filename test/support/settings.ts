// What the slow tests of a site's settings share.
import execa from "execa";
import tls from "node:tls";
import { readAddresses } from "../../adapters/machines/sandbox/addresses";
import { sandboxOf } from "../../adapters/machines/sandbox/places";
import { rewrite, sandboxText, up } from "./day-two";
import { benchOf } from "./mounted";
import { createProject, succeeds } from "./project";

/** A sandbox of cp1 and node1, with no layer. `marks` adds to the nodes' entries, by name. */
export function settingsBench(common: object = {}) {
  const text = ({ marks = {}, ...rest }: Record<string, any> = {}) => {
    const nodes = [
      { name: "cp1", roles: ["control"], ...marks.cp1 },
      { name: "node1", roles: ["worker"], ...marks.node1 },
    ];
    return sandboxText([], { nodes, layers: ["base"], ...common, ...rest });
  };
  const bench = benchOf(createProject({ topologies: { lab: text() } }), "lab");
  const json = async (...args: string[]) => JSON.parse(await bench.kubectl(...args));
  const declare = (file?: object) => rewrite(bench, text(file));
  /** With nothing pending, `up` starts no engine. */
  const expectSettled = async () => void (await succeeds(bench.nestor("preview", "--detailed-exitcode")));
  return {
    ...bench,
    json,
    declare,
    expectSettled,
    async apply(file?: object) {
      declare(file);
      await up(bench);
      await expectSettled();
    },
    /** An address of the nodes' network. 2 is this machine's. */
    address: (host: number) => readAddresses(sandboxOf(bench.record()!.id))!.subnet.replace(/0\/24$/, String(host)),
    node: (name: string) => json("get", "node", name, "-o", "json"),
    /** Those of the process that runs, whatever its manifest says. */
    async flagsOf(program: string, node = "cp1") {
      const script = 'cat /proc/$(pgrep -f "^$1 ")/cmdline';
      return (await bench.onNode(node, "sh", "-c", script, "sh", program)).split("\0");
    },
    pidOf: (program: string, node = "cp1") => bench.onNode(node, "pgrep", "-f", `^(/usr/bin/)?${program} `),
    kubeletOf: async (node: string) =>
      (await json("get", "--raw", `/api/v1/nodes/${node}/proxy/configz`)).kubeletconfig,
    servedNames: () =>
      new Promise<string>((resolve, reject) => {
        const socket = tls.connect({ host: bench.record()!.hosts.cp1!.address, port: 6443, rejectUnauthorized: false });
        socket.on("error", reject).on("secureConnect", () => {
          resolve(socket.getPeerCertificate().subjectaltname ?? "");
          socket.destroy();
        });
      }),
    /** Who the API server takes the bearer of that token for. */
    async whoIs(token: string) {
      const url = `https://${bench.record()!.hosts.cp1!.address}:6443/apis/authentication.k8s.io/v1/selfsubjectreviews`;
      const headers = ["-H", `Authorization: Bearer ${token}`, "-H", "Content-Type: application/json"];
      const { stdout } = await execa("curl", ["-sSk", "--noproxy", "*", ...headers, "-d", "{}", url]);
      return JSON.parse(stdout).status.userInfo?.username ?? "nobody";
    },
  };
}
