// `backup verify` on a real repository, whose snapshot of etcd holds only a CA and its checksum.
import execa from "execa";
import fs from "node:fs";
import path from "node:path";
import { Repository } from "../../adapters/backup/repository";
import { sha256 } from "../../model/common/digest";
import { createProject, exits, succeeds } from "../support/project";
import { topologyText } from "../support/topology";

jest.setTimeout(180_000);

const project = createProject();
const network = { pod_cidr_v6: "fd00:10:244::/56", service_cidr_v6: "fd00:10:96::/112" };
const declare = (version: string) =>
  project.write("topologies/lab.yaml", topologyText({ backups: { to: "kept" }, network, kubernetes: { version } }));
const verify = () => project.nestor(["backup", "verify", "-s", "lab"]);

beforeAll(async () => {
  declare("1.33.4");
  await succeeds(project.nestor(["backup", "ls", "-s", "lab"]));
  const pem = `-----BEGIN CERTIFICATE-----\n${btoa("a CA")}\n-----END CERTIFICATE-----`;
  const keys = Buffer.from(`/registry/configmaps/kube-system/kube-root-ca.crt${pem}`);
  fs.writeFileSync(path.join(project.home, "etcd.db"), Buffer.concat([keys, Buffer.from(sha256(keys), "hex")]));
  const record = { format: 1, stack: "lab", id: "0123456789abcdef", fingerprint: sha256("a CA"), hosts: {} };
  const ranges = { podCidr: "10.244.0.0/16,fd00:10:244::/56", serviceCidr: "10.96.0.0/12,fd00:10:96::/112" };
  const parts = {
    "control-plane.tar": (await execa("tar", ["-c", "etcd.db"], { cwd: project.home, encoding: null })).stdout,
    "stack.json": JSON.stringify({ format: 1, files: { "identity.json": JSON.stringify(record) }, state: {} }),
    "manifest.json": JSON.stringify({ format: 1, version: "1.33.4", ...ranges, volumes: [], notCopied: [] }),
  };
  const repository = new Repository(project.stack("lab"), "");
  await repository.create();
  for (const [name, input] of Object.entries(parts))
    await repository.run(["backup", "--tag", "backup=one", "--stdin", "--stdin-filename", name], { input });
});

afterAll(project.remove);

test("an intact backup passes only while it can be restored onto the topology", async () => {
  expect((await succeeds(verify())).stdout).toMatch(/^Verified /);
  declare("1.34.3");
  expect((await exits(1, verify())).stdout).toMatch(/is intact, but[^]*version is 1.34.3, and the backup needs 1.33.4/);
});
