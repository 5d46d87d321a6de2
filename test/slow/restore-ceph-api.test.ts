// A restore onto blank Ceph disks, as far as it goes without Rook: a real API server with Rook's CRDs, and real disk labels.
import execa from "execa";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { dropRookObjects, LOOK_FOR_CEPH } from "../../adapters/backup/ceph";
import { heldVolumes, holdLostClaims } from "../../adapters/backup/claims";
import { bucketProtection } from "../../components/bricks/retained-volumes";
import { hasSharedCrds, startApiServer, type ApiServer } from "../support/api-server";
import { soon } from "../support/day-two";
import { given } from "../support/skip";

jest.setTimeout(240_000);

const namespace = "rook-ceph";
const object = (apiVersion: string, kind: string, name: string, rest: any = {}) => ({
  apiVersion,
  kind,
  ...rest,
  metadata: { namespace, name, ...rest.metadata },
});

given(
  hasSharedCrds,
  "Rook's CRDs",
  describe,
)("on blank disks", () => {
  let api: ApiServer;
  const get = (resource: string, name: string) => api.kubectl.get<any>({ resource, namespace, name });
  const names = async (kinds: string) =>
    (await api.kubectl.list(kinds, { namespace })).map(({ metadata }) => metadata.name).sort();

  beforeAll(async () => {
    api = await startApiServer();
    await api.loadCrds("rook");
    await api.apply(
      { apiVersion: "v1", kind: "Namespace", metadata: { name: namespace } },
      ...(bucketProtection("datalake", ["lake"])[0] as any).objects,
    );
  });

  afterAll(() => api?.stop());

  test("Ceph's claims are held and its buckets are owed, which a Ceph that is whole is spared", async () => {
    const sized = { accessModes: ["ReadWriteOnce"], storageClassName: "block" };
    await api.apply(
      object("v1", "PersistentVolumeClaim", "data", {
        spec: { ...sized, resources: { requests: { storage: "1Gi" } }, volumeName: "image" },
      }),
    );
    const { uid } = (await get("persistentvolumeclaim", "data")).metadata;
    const csi = { driver: "rook-ceph.rbd.csi.ceph.com", volumeHandle: "1" };
    const spec = {
      ...sized,
      csi,
      capacity: { storage: "1Gi" },
      claimRef: { namespace, name: "data", uid },
      persistentVolumeReclaimPolicy: "Delete",
    };
    await api.apply({ apiVersion: "v1", kind: "PersistentVolume", metadata: { name: "image" }, spec });
    const manifest: any = {
      volumes: [{ name: "image" }],
      buckets: [{ store: "rook-ceph/datalake", copy: { listing: "lake" } }],
    };
    const remains = { survivors: [], whole: [], manifest };
    expect(await holdLostClaims(api.kubectl, { ...remains, isCephNew: false })).toEqual([]);
    expect(await heldVolumes(api.kubectl)).toEqual([]);
    expect(await holdLostClaims(api.kubectl, { ...remains, isCephNew: true })).toEqual(["lake"]);
    expect(await heldVolumes(api.kubectl)).toMatchObject([
      {
        claim: { metadata: { uid } },
        volume: { spec: { persistentVolumeReclaimPolicy: "Retain", claimRef: { uid: "lost" } } },
      },
    ]);
  });

  test("what Rook made goes, and what was asked of it is asked anew, with each bucket's name", async () => {
    const held = { finalizers: ["ceph.rook.io/disaster-protection"] };
    const ceph = (kind: string, name: string, spec: object) =>
      object("ceph.rook.io/v1", kind, name, { metadata: held, spec });
    const claim = { storageClassName: "lake", generateBucketName: "runs", bucketName: "runs-5c1f" };
    await api.apply(
      ceph("CephCluster", "rook-ceph", {}),
      ceph("CephBlockPool", "pool", { replicated: { size: 3 } }),
      object("objectbucket.io/v1alpha1", "ObjectBucketClaim", "runs", { metadata: held, spec: claim }),
    );
    await api.writeStatus({ resource: "cephblockpool", namespace, name: "pool" }, { phase: "Ready" });
    const { uid } = (await get("cephcluster.ceph.rook.io", "rook-ceph")).metadata;
    const made = {
      ...held,
      ownerReferences: [{ apiVersion: "ceph.rook.io/v1", kind: "CephCluster", name: "rook-ceph", uid }],
    };
    const labels = { app: "rook-ceph-osd" };
    const template = { metadata: { labels }, spec: { containers: [{ name: "osd", image: "ceph" }] } };
    await api.apply(
      object("v1", "Secret", "rook-ceph-mon", { metadata: made }),
      object("v1", "Secret", "runs", { metadata: held }),
      object("v1", "Secret", "own"),
      object("apps/v1", "Deployment", "rook-ceph-osd-0", {
        metadata: made,
        spec: { selector: { matchLabels: labels }, template },
      }),
    );
    await soon(() =>
      expect(api.kubectl.run(["delete", "obc/runs", "-n", namespace, "--dry-run=server"])).rejects.toThrow(
        "erases its bucket",
      ),
    );

    await dropRookObjects(api.kubectl);
    expect(await names("secret,deployment.apps,cephcluster.ceph.rook.io")).toEqual(["own"]);
    const pool = await get("cephblockpool.ceph.rook.io", "pool");
    expect([pool.spec.replicated.size, pool.status]).toEqual([3, undefined]);
    const bucket = await get("objectbucketclaim.objectbucket.io", "runs");
    expect([bucket.spec, bucket.metadata.finalizers, bucket.metadata.annotations]).toEqual([
      claim,
      undefined,
      undefined,
    ]);
  });

  test("a node tells its OSDs and its monitor's store from blank disks", async () => {
    const inside = (name: string) => path.join(api.folder, name);
    for (const name of ["disk-blank", "disk-ext4"]) fs.writeFileSync(inside(name), Buffer.alloc(4 << 20));
    await execa("mkfs.ext4", ["-q", inside("disk-ext4")]);
    fs.writeFileSync(
      inside("disk-osd"),
      Buffer.concat([Buffer.from(`bluestore block device\n${randomUUID()}\n`)], 4 << 20),
    );
    const look = async () =>
      (await execa("bash", ["-c", LOOK_FOR_CEPH, "look", inside("rook"), inside("disk-*")])).stdout;
    expect((await look()).split("\n").sort()).toEqual([
      `@@blank ${inside("disk-blank")}`,
      `@@osd ${inside("disk-osd")}`,
      `@@unknown ${inside("disk-ext4")}`,
    ]);
    fs.mkdirSync(inside("rook/mon-a/data/store.db"), { recursive: true });
    fs.writeFileSync(inside("rook/mon-a/data/store.db/CURRENT"), "MANIFEST-1");
    expect(await look()).toContain("@@monitor");
  });
});
