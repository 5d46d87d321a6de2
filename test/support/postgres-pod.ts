// A real PostgreSQL on a claim, with no image of its own: the pod borrows conda-forge's build from its node.
import execa from "execa";
import { sshTarget } from "../../adapters/hosts/ssh";
import { condaEnvironment } from "../../adapters/toolchain/conda";
import type { Bench } from "./mounted";

export const postgresPrefix = () => condaEnvironment("test-postgresql", ["postgresql=17"], console.error);

export async function installPostgres({ project, name }: Bench, node: string) {
  const { options, host } = await sshTarget(project.stack(name), node);
  const archive = execa("tar", ["-cP", await postgresPrefix()], { buffer: false });
  const unpack = "sudo mkdir -p /opt/postgres && sudo tar -x -C /opt/postgres";
  await Promise.all([archive, execa("ssh", [...options, "--", host, unpack], { input: archive.stdout! })]);
}

/** For `keeperOf`. */
export async function postgresContainer() {
  const prefix = await postgresPrefix();
  // The image's own /root is closed to the pod's user.
  const top = `/${prefix.split("/")[1]}`;
  const borrowed = {
    prefix: [top, `/opt/postgres${top}`],
    lib: ["/lib"],
    loader: ["/lib64"],
    users: ["/etc/passwd"],
  };
  const all = Object.entries(borrowed).filter(([name]) => name !== "loader" || process.arch === "x64");
  return {
    script: "[ -d $PGDATA ] || initdb -U postgres --no-locale --no-sync; exec postgres -k /tmp",
    env: { PATH: `${prefix}/bin:/bin`, PGDATA: "/data/pg", PGHOST: "/tmp", PGUSER: "postgres" },
    volumes: all.map(([name, [inside, outside = inside]]) => ({ name, hostPath: { path: outside } })),
    mounts: all.map(([name, [mountPath]]) => ({ name, mountPath, readOnly: true })),
  };
}
