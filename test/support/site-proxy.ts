// tinyproxy as a site's only way out. Behind it, the upstreams' names lead to a bundle, under the site's CA.
import path from "node:path";
import { run } from "../../adapters/system/process";
import { BUNDLE, SERVICES, type TestSite } from "./site";

export const PROXY = `http://${SERVICES}:3128`;
export const MIRROR_NAME = "mirror.site.test";
export const LOGIN = { username: "me", password: "s3cret: with 'all' \"sorts\"" };
export const AUTHORITY = "site-ca.pem";

const NAMES = [
  ...[MIRROR_NAME, "deb.debian.org", "download.docker.com", "pkgs.k8s.io"],
  ...["registry.k8s.io", "quay.io", "registry-1.docker.io", "auth.docker.io"],
];

export async function startProxy(site: TestSite) {
  const { project } = site;
  const newCertificate = (...args: string[]) =>
    run("openssl", ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2", ...args], { cwd: project.root });
  await newCertificate("-subj", "/CN=site", "-keyout", "ca.key", "-out", AUTHORITY);
  await newCertificate(
    ...["-subj", "/CN=front", "-keyout", "front.key", "-out", "front.pem", "-CA", AUTHORITY, "-CAkey", "ca.key"],
    ...[
      "-addext",
      "basicConstraints=CA:FALSE",
      "-addext",
      `subjectAltName=${NAMES.map((name) => `DNS:${name}`).join()}`,
    ],
  );
  const node = [process.execPath, "-r", path.join(project.root, "tools/typescript-loader.cjs")];
  const login = `${LOGIN.username}:${LOGIN.password}`;
  await site.serve([...node, "test/support/upstream-front.ts", BUNDLE, "front.pem", "front.key", login], /listening/);

  project.write("proxy/hosts", `127.0.0.1 localhost ${NAMES.join(" ")}\n`);
  project.write("proxy/settings", `Listen ${SERVICES}\nPort 3128\nLogLevel Info\nTimeout 600\n`);
  // `ip netns exec` gives it mounts of its own.
  const start = "mount --bind proxy/hosts /etc/hosts && exec tinyproxy -d -c proxy/settings";
  return site.serve(["sh", "-c", start], /Accepting connections/);
}
