// Two servers tell a real mail server and a webhook what breaks. The tests run in order.
import { X509Certificate } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { verifiedCredentials, storeCredentials } from "../../adapters/kube/credentials";
import { staticLogin } from "../../model/hosts/kubeconfig";
import { taggedImage } from "../../model/upstream/images";
import { soon, up } from "../support/day-two";
import { deployKeeper } from "../support/keeper";
import { succeeds } from "../support/project";
import { HOOK_TOKEN } from "../support/receivers";
import { startS3, type S3Server } from "../support/s3-server";
import { watchedServers, type Watched } from "../support/watched";

jest.setTimeout(600_000);

const KUBECTL = "kubectl --kubeconfig /etc/kubernetes/admin.conf";
const VOLUME = "$(ls -d /opt/local-path-provisioner/pvc-*_files)";
let site: Watched;
let s3: S3Server;
let file: object;

const onControl = (script: string) => site.sh("cp1", script);
const kubectl = (line: string) => onControl(`${KUBECTL} ${line}`);
const look = () => onControl("nestor-watch 2>&1");
const status = async () => JSON.parse((await site.prod.nestor("status", "--json")).stdout).problems;
const matching = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));
const daysLeft = (pem: string) => Math.round((Date.parse(new X509Certificate(pem).validTo) - Date.now()) / 86_400_000);
const loginDays = () =>
  daysLeft(staticLogin(verifiedCredentials(site.prod.project.stack("site")))!.clientCertificateData!);

/** A look by hand tells at once, so it waits for what only passes. */
const settled = (...ids: RegExp[]) =>
  soon(async () => {
    const found = (await status()).filter(({ id, detail }) => id !== "backup/age" && !/it was killed at/.test(detail));
    expect(found.map(({ id }) => id).sort()).toEqual(matching(...ids));
    return found;
  }, 180);

beforeAll(async () => {
  site = await watchedServers(["cp1", "node1"], ["busybox", "local-path-provisioner", "node"]);
  s3 = await startS3(["backups"], site.hosts.ownAddress);
  site.prod.project.write(
    "s3.env",
    Object.entries(s3.env)
      .map(([name, value]) => `${name}=${value}\n`)
      .join(""),
  );
  const backups = { to: "s3://backups", endpoint: s3.endpoint, credentials_file: "s3.env" };
  site.declare((file = { layers: ["storage-simple", "portal"], backups }));
  await up(site.prod);
  await Promise.all([deployKeeper(site.prod, "files", "cp1"), deployKeeper(site.prod, "notes", "node1")]);
});

afterAll(() => Promise.all([site?.stop(), s3?.stop()]));

test("a healthy stack sends only its heartbeat, and a test message if asked", async () => {
  await settled();
  expect([await look(), await site.news()]).toEqual(["", []]);
  expect(site.receivers.beats).not.toEqual([]);
  await onControl("nestor-watch --test");
  expect(await site.news()).toEqual(matching(/^\[site\] test/));
  expect(site.prod.project.read(".nestor/state/.pulumi/stacks/nestor/site.json")).not.toContain(HOOK_TOKEN);
});

test("the watch's key runs only the checks, and its account changes nothing and reads no Secret", async () => {
  const way = `-i /etc/nestor-watch/ssh-key -o UserKnownHostsFile=/etc/nestor-watch/known-hosts -o HostKeyAlias=node1`;
  const ssh = `runuser -u nestor-watch -- ssh ${way} ${site.hosts.user}@${site.hosts.addresses.node1}`;
  expect(await onControl(`${ssh} hostname || echo $?`)).toBe("97");
  const asks = ["list pods", "get secrets", "delete pods", "patch configmaps/coredns -n kube-system"].map((what) =>
    kubectl(`auth can-i ${what} --as system:serviceaccount:kube-system:nestor-watch || true`),
  );
  expect(await Promise.all(asks)).toEqual(["yes", "no", "no", "no"]);
});

test("a run and a held phase send nothing, and a service that is scaled to zero does", async () => {
  await kubectl("scale -n portal deployment/portal --replicas=0");
  await succeeds(site.prod.nestor("hold", "portal", "--for", "1h", "--reason", "by hand"));
  expect(await look()).toContain("is scaled to no pod");
  expect(await site.news()).toEqual([]);
  await succeeds(site.prod.nestor("hold", "portal", "--release"));
  await look();
  expect(await site.news()).toEqual(matching(/broken: deployment portal\/portal is scaled to no pod/));

  const running = up(site.prod);
  await soon(() => onControl("ls /run/nestor-watch-paused-*"));
  expect(await look()).toBe("A run of nestor is changing the stack.");
  await running;
  await look();
  expect(await site.news()).toEqual(matching(/well again: deployment portal\/portal/));
});

test("five faults give one message each, and the portal shows what status does", async () => {
  const pod = { nodeName: "cp1", terminationGracePeriodSeconds: 0 };
  await kubectl(`run shop --image ${taggedImage("busybox")} --overrides '${JSON.stringify({ spec: pod })}' -- false`);
  await onControl(`mount -t tmpfs -o size=10m tmpfs ${VOLUME}; head -c 9M /dev/zero >${VOLUME}/bulk`);
  await site.ageCertificates("cp1");
  await site.hosts.powerOff("node1");
  // The mount took a backup, so this one is made due, and then fails on etcd's snapshot.
  await onControl("sed -i s/unlessNewerThan/always/ /etc/nestor/backup/settings.json");
  await onControl("cd /usr/local/sbin; mv nestor-backup-snapshot /root; ! systemctl start nestor-backup");
  await onControl("mv /root/nestor-backup-snapshot /usr/local/sbin");
  const problems = await settled(
    /certificates$/,
    /job\/nestor-backup$/,
    /volume\/pvc-/,
    /node1\/down$/,
    /default\/shop$/,
  );

  await look();
  expect(await site.news()).toEqual(
    matching(
      /broken: cp1: .* expires in 19 days/,
      /broken: cp1: the last run of nestor-backup failed/,
      /broken: cp1: the volume of the claim default\/files is 90% full/,
      /broken: node1 is down/,
      /broken: pod default\/shop .*exited with code 1/,
    ),
  );
  expect((await site.receivers.mails()).map(({ Text }) => Text).join()).toContain("nestor certs renew -s site");
  await look();
  expect(await site.news()).toEqual([]);

  const port = await kubectl("get service -n portal -o jsonpath='{.items[*].spec.ports[*].nodePort}'");
  const portal = `http://${site.hosts.addresses.cp1}:${port}`;
  const { watch } = await (await fetch(`${portal}/api/endpoints`)).json();
  expect(watch.problems.flatMap(({ id }) => (id === "backup/age" ? [] : id)).sort()).toEqual(
    problems.map(({ id }) => id).sort(),
  );
  expect(await (await fetch(portal)).text()).toContain("default/files is 90% full");
});

test("an API server that is down is one message, and nothing passes for mended", async () => {
  await onControl("mv /etc/kubernetes/manifests/kube-apiserver.yaml /root");
  await soon(() => onControl(`! ${KUBECTL} get --raw /readyz --request-timeout 3s`));
  await look().finally(() => onControl("mv /root/kube-apiserver.yaml /etc/kubernetes/manifests"));
  await Promise.all([soon(() => kubectl("get --raw /readyz"), 120), site.hosts.powerOn("node1")]);
  expect(await site.news()).toEqual(matching(/broken: the cluster's API does not answer/));
});

test("certificates renew themselves, under the node's audit log, and the stack's login follows", async () => {
  await storeCredentials(site.prod.project.stack("site"), await onControl("cat /etc/kubernetes/admin.conf"));
  expect(loginDays()).toBe(20);
  const withNoKubelet = "systemctl stop kubelet; nestor-certificates 2>&1 || true; systemctl start kubelet";
  expect(await onControl(withNoKubelet)).toContain("Nothing was renewed");
  await onControl("systemctl start nestor-certificates || journalctl -u nestor-certificates >&2");
  for (const port of [6443, 2379]) {
    const served = await onControl(
      `openssl s_client -connect ${site.hosts.addresses.cp1}:${port} </dev/null 2>&1 || true`,
    );
    expect(daysLeft(/-----BEGIN[^]*END CERTIFICATE-----/.exec(served)![0])).toBe(365);
  }
  await onControl(
    `cmp /etc/kubernetes/admin.conf /home/${site.hosts.user}/.kube/config; systemctl start nestor-certificates`,
  );
  expect(await onControl("grep -c 'command=renew-certificates operator=schedule' /var/log/cluster-bootstrap.log")).toBe(
    "2",
  );
  await status();
  expect(loginDays()).toBe(365);
});

test("each is told to be well again, once, though the relay was down", async () => {
  await kubectl("delete pod shop");
  await onControl(`umount ${VOLUME}`);
  await soon(() => onControl("systemctl start nestor-backup"), 120);
  await settled();
  await site.receivers.stopRelay();
  expect(await look()).toContain("Not delivered: mail to ops@example.org");
  const beats = site.receivers.beats.length;
  await look();
  expect(site.receivers.beats.length).toBe(beats);
  expect(await status()).toContainEqual(
    expect.objectContaining({ detail: expect.stringContaining("message(s) wait") }),
  );
  await site.receivers.startRelay();
  await look();
  expect(await site.news()).toEqual(matching(...Array(6).fill(/well again/)));
});

test("the timer looks by itself, and a frozen control node sends no heartbeat", async () => {
  await soon(() => onControl("journalctl -u nestor-watch | grep Finished"), 480);
  // From here on, every two seconds.
  await onControl(`mkdir /etc/systemd/system/nestor-watch.timer.d; cd /etc/systemd/system/nestor-watch.timer.d
    printf '[Timer]\\nOnCalendar=*:*:0/2\\n' >often.conf
    systemctl daemon-reload; systemctl stop nestor-watch; systemctl restart nestor-watch.timer`);
  const { beats } = site.receivers;
  const next = (count = beats.length) => soon(async () => expect(beats.length).toBeGreaterThan(count));
  await next();
  const start = Date.now();
  await next();
  const period = Date.now() - start;
  await site.hosts.freeze("cp1", true);
  await sleep(500);
  const count = beats.length;
  await sleep(3 * period);
  const whileFrozen = beats.length - count;
  await site.hosts.freeze("cp1", false);
  await next();
  await onControl("rm -r /etc/systemd/system/nestor-watch.timer.d; systemctl daemon-reload");
  expect([whileFrozen, await site.news()]).toEqual([0, []]);
});

test("without `alerts`, the watch leaves no trace, and audit fails until the file says none", async () => {
  const verdict = async () =>
    JSON.parse((await site.prod.nestor("audit", "--json")).stdout).checks.find(({ id }) => id === "alerts/receivers");
  site.declare({ ...file, alerts: undefined });
  await up(site.prod);
  const left =
    "ls -d /etc/nestor-watch /usr/local/*/nestor-watch* /etc/systemd/system/nestor-watch* /var/lib/nestor-watch 2>/dev/null; grep -hs nestor-watch /etc/passwd /home/*/.ssh/*; true";
  expect(await Promise.all(["cp1", "node1"].map((host) => site.hosts.exec(host, ["sh", "-c", left])))).toEqual([
    "",
    "",
  ]);
  expect(await kubectl("get sa,cm,role,rolebinding,clusterrole,clusterrolebinding -A -o name")).not.toContain(
    "nestor-watch",
  );
  expect(await verdict()).toMatchObject({ status: "fail" });
  site.declare({ ...file, alerts: "none" });
  expect(await verdict()).toMatchObject({ status: "ok" });
});
