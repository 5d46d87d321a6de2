// One real host, from a fresh installation to the operator's own playbooks.
import fs from "node:fs";
import path from "node:path";
import { registerHosts } from "../../adapters/hosts/register";
import { generateKey } from "../../adapters/machines/sandbox/node-files";
import { closeConnections } from "../../adapters/hosts/ssh";
import { eventually } from "../../adapters/system/wait";
import { NestorError } from "../../model/common/errors";
import { startHosts, type Hosts } from "../support/hosts";
import { createProject, exits, succeeds, type Project } from "../support/project";
import { topologyText } from "../support/topology";

const PASSWORDS = { user: `it's a "$ecret" !`, root: "r00t \\ `pass`" };
const DROP_IN = "/etc/ssh/sshd_config.d/00-hardening.conf";

let hosts: Hosts;
let project: Project;

const onConsole = (line: string, ...args: string[]) => hosts.exec("host1", ["sh", "-ec", line, "sh", ...args]);

beforeAll(async () => {
  hosts = await startHosts(1);
  const site = topologyText({
    machines: { driver: "existing" },
    ssh: { user: hosts.user, key: hosts.key },
    nodes: [{ name: "host1", roles: ["control", "worker"], address: hosts.addresses.host1 }],
  });
  project = createProject({ topologies: { site } });
}, 300_000);

afterAll(async () => {
  if (project) await closeConnections(project.stack("site"));
  await hosts?.stop();
  project?.remove();
});

describe("node first-access", () => {
  const firstAccess = (...args: string[]) => project.nestor(["node", "first-access", "-s", "site", "--yes", ...args]);
  const sshd = () => onConsole("sshd -T");

  beforeAll(async () => {
    for (const [name, password] of Object.entries({ ...PASSWORDS, wrong: "wrong" }))
      project.write(name, `${password}\n`);
    await generateKey(path.join(project.root, "other-key"));
    // As the installer leaves it. These tests fail to log in more often than sshd would put up with.
    await onConsole(
      `rm -r /etc/sudoers.d/50-sandbox /home/debian/.ssh; printf 'debian:%s\\nroot:%s\\n' "$1" "$2" | chpasswd
       echo PerSourcePenalties no >/etc/ssh/sshd_config.d/60-test.conf; systemctl reload ssh`,
      PASSWORDS.user,
      PASSWORDS.root,
    );
  });

  test("a wrong password is named as the cause", async () => {
    const { stderr } = await exits(1, firstAccess("--password-file", "wrong"));
    expect(stderr).toMatch(/has the host key SHA256:[^]*Cannot log in to host1: .*Permission denied/);
  });

  test("with a key that turns out not to work, passwords stay open", async () => {
    await onConsole("usermod --append --groups sudo debian");
    const { stderr } = await exits(1, firstAccess("--password-file", "user", "--public-key", "other-key.pub"));
    expect(stderr).toContain("sshd is left as it was");
    expect(await sshd()).toContain("passwordauthentication yes");
    await onConsole("rm /etc/sudoers.d/90-debian-nopasswd; gpasswd --delete debian sudo");
  });

  test("an account with no sudo gets it through su, and then logs in by key alone", async () => {
    const { all } = await succeeds(firstAccess("--password-file", "user", "--root-password-file", "root"));
    for (const password of Object.values(PASSWORDS)) expect(all).not.toContain(password);
    expect((await sshd()).split("\n")).toEqual(
      expect.arrayContaining([
        "passwordauthentication no",
        "permitrootlogin no",
        "allowusers debian",
        "maxauthtries 3",
      ]),
    );
    expect(await onConsole("stat -c %a /etc/sudoers.d/90-debian-nopasswd")).toBe("440");
    expect(await onConsole("cat /var/log/cluster-bootstrap.log")).toMatch(/command=first-access .*ssh_user=debian/);
  });

  test("a second run needs no password, and leaves sshd and the keys alone", async () => {
    const files = () => onConsole("stat -c '%n %y' $1 /home/debian/.ssh/authorized_keys", DROP_IN);
    const before = await files();
    await succeeds(firstAccess());
    expect(await files()).toBe(before);
  });

  test("another stack's host is refused", async () => {
    await onConsole("mkdir -p /etc/nestor; echo 'other 0123' >/etc/nestor/stack");
    expect((await exits(2, firstAccess())).stderr).toContain('belongs to another stack ("other 0123")');
    await onConsole("rm /etc/nestor/stack");
  });
});

describe("ansible", () => {
  const scratch = () => path.join(project.home, "tmp");
  const workspaces = () => fs.readdirSync(scratch()).filter((name) => name.startsWith("nestor-ansible-"));
  // In a process group of its own, as under a terminal.
  const ansible = (...args: string[]) =>
    project.nestor(["ansible", "-s", "site", "play.yaml", ...args], { env: { TMPDIR: scratch() }, detached: true });

  async function startWaiting() {
    const run = ansible("--tags", "wait", "--limit", "host1");
    let seen = "";
    run.stdout?.on("data", (chunk) => (seen += chunk));
    await eventually("the play", 30, async () => {
      if (!seen.includes("TASK [Wait]")) throw new NestorError(seen);
    });
    const inventory = path.join(scratch(), workspaces()[0] ?? "", "inventory.yaml");
    expect(fs.statSync(inventory).mode & 0o777).toBe(0o600);
    return { pid: run.pid!, ended: run };
  }

  beforeAll(async () => {
    fs.mkdirSync(scratch());
    const tasks = [
      { name: "Write", copy: { dest: "/home/debian/written", content: "{{ word }}" }, tags: ["write"] },
      { name: "Fail", fail: { msg: "on purpose" }, tags: ["fail"] },
      // Ansible names a task only once it has ended.
      { name: "Wait", raw: "true", tags: ["wait"] },
      { name: "Sleep", raw: "sleep 60", tags: ["wait"] },
    ];
    project.write("play.yaml", JSON.stringify([{ hosts: "cloud:localhost", gather_facts: false, tasks }]));
    await registerHosts(project.stack("site"));
  });

  test("passes --limit, --tags, --check and -e, and leaves no inventory after success", async () => {
    const args = ["--limit", "host1", "--tags", "write", "-e", "word=hello"];
    const { stdout } = await succeeds(ansible(...args, "--check"));
    expect(stdout.match(/^\S+ +: ok=\d+ +changed=\d+/gm)).toEqual([expect.stringMatching(/^host1 .*changed=1/)]);
    await onConsole("test ! -e /home/debian/written");
    await succeeds(ansible(...args));
    expect(await onConsole("cat /home/debian/written")).toBe("hello");
    expect(workspaces()).toEqual([]);
  });

  test.each([
    ["Ctrl-C", (pid: number) => process.kill(-pid, "SIGINT")],
    ["SIGTERM", (pid: number) => process.kill(pid, "SIGTERM")],
  ])("nor after %s", async (_, interrupt) => {
    const { pid, ended } = await startWaiting();
    interrupt(pid);
    expect((await ended).failed).toBe(true);
    expect(workspaces()).toEqual([]);
  });

  test("what SIGKILL leaves is swept by the next run, which fails and leaves none either", async () => {
    const { pid, ended } = await startWaiting();
    process.kill(-pid, "SIGKILL");
    await ended;
    expect(workspaces()).toHaveLength(1);
    await exits(2, ansible("--tags", "fail", "--limit", "host1"));
    expect(workspaces()).toEqual([]);
  });
});
