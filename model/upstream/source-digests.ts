/** The SHA-256 of each upstream file that the project has seen, by `ID-VERSION` and by path. */
export const SOURCE_DIGESTS: Readonly<Record<string, Readonly<Record<string, string>>>> = {
  "cilium-1.19.4": { "cilium-1.19.4.tgz": "c6a788e6bd74598a235f7987930860f554c2dd8048154d1aba8a532bcde90cd6" },
  "rook-v1.19.10": {
    "common.yaml": "116a76f01d2e4078dc132756d021c1610a3c6814601b4b83a3faf3962bff8a04",
    "crds.yaml": "10e754b7c6f1e4a228ae794594ae0af8d33f3d6620ab392df68b2171a97b2263",
    "operator.yaml": "13d3aa95c9d4635a213e95baff5d9d7822f2a325a0702acb17c77bb6f53d7579",
    "toolbox.yaml": "d12550636f74d66bfe02307ae981725f0841f0c3d0152fe480d26200acf5ad62",
    "monitoring/localrules.yaml": "92f5efc45f42e06fef69593815ae42f0d9b540570ca5b7d949190b0669848b7d",
  },
  "external-snapshotter-v8.5.0": {
    "client/config/crd/snapshot.storage.k8s.io_volumesnapshotclasses.yaml":
      "75e6565aac2c0f2949ed13ea884bbaa388cb7be576b558b709cf1168e011828d",
    "client/config/crd/snapshot.storage.k8s.io_volumesnapshotcontents.yaml":
      "895a3c1e73b60f06a0deb566dd123d01bdf1b2efc5d5ff5231ff8bbcf42dafc7",
    "client/config/crd/snapshot.storage.k8s.io_volumesnapshots.yaml":
      "b032116e987fb1d7d93cec7d942833adeb9d95c9bdc7e00c10b280c2fe4a6c33",
    "deploy/kubernetes/snapshot-controller/rbac-snapshot-controller.yaml":
      "99c4ac480b6c9563be0d85599e29cc7b68b25a82d250b0e789726727551e8d38",
    "deploy/kubernetes/snapshot-controller/setup-snapshot-controller.yaml":
      "bab025e1fed9199c5d827f64febb572dd8b746928e48d656312a215bede74d92",
  },
  "argo-cd-v3.4.3": {
    "install.yaml": "7777e7ede0b948d3338e94c0f603b441abb4b8ccee1653ae923e6eaa65fa0652",
  },
  "cloudnative-pg-1.30.0": {
    "cnpg-1.30.0.yaml": "f8bede43fe4ee0d478c2355b204a36876b2ae4faac60f2a9452280b293da3b88",
  },
  "barman-cloud-v0.12.0": {
    "manifest.yaml": "0baf2659069627c366747c9ad3068960e3e6e765915c03eaf99beec1c17ec7ae",
  },
  "marquez-0.51.1": {
    "Chart.yaml": "546a1655ffbc733726a88fe3b8f93972b363f5fa2bc0ae206728114546a7f91b",
    "values.yaml": "edd64ae10e26360114424794c339ce7d81ce13a4e689a8e1b4760e95076c3b22",
    "templates/_helpers.tpl": "e6433e0296e074364c99696e72fb279108be262f7fd9299d3ca29759ae82db41",
    "templates/ingress.yaml": "b23927ae3081b6e15ee664e694e05f0531112b81be1bfc878862dbc34cd86406",
    "templates/marquez/configmap.yaml": "2cabc46d22cfc9e424787e9b3d0815e08c8c0b7e4144468f76635fc503b98675",
    "templates/marquez/deployment.yaml": "4abcd90632d613cc0f93b512f5d78690036a9652c23f851906362f1951b38b8e",
    "templates/marquez/secret.yaml": "2f0a7c4d7e88ec33c035a250cda51f44c3e70e68718bcd71e2eeacb5ebc86b49",
    "templates/marquez/service.yaml": "dc843ac7237035368b0f24428a338099ff3d51530d03686fd95a9e49a78738b4",
    "templates/web/deployment.yaml": "411f57c851caeb0cdd7b424616667eeb86346aac642743995a69b7a2153f8627",
    "templates/web/service.yaml": "799127218df39a0c77ff035f1250346fe579011ae36f062bb60eccf4b3cc225c",
  },
};
