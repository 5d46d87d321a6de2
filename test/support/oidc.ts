import execa from "execa";
import { once } from "node:events";
import fs from "node:fs";
import path from "node:path";

/** Starts a provider on one of this machine's addresses. Its certificate is `folder`/oidc-ca.pem. */
export async function startOidc(address: string, folder: string) {
  const [key, certificate, cookies] = ["oidc.key", "oidc-ca.pem", "cookies"].map((name) => path.join(folder, name));
  const subject = ["-subj", "/CN=oidc", "-addext", `subjectAltName=IP:${address}`];
  await execa("openssl", [
    "req",
    "-x509",
    "-newkey",
    "rsa:2048",
    "-nodes",
    "-keyout",
    key,
    "-out",
    certificate,
    ...subject,
  ]);
  const issuer = `https://${address}:9443`;
  const program = [process.execPath, path.join(__dirname, "oidc-provider.mjs"), issuer, key, certificate];
  const child = execa("setpriv", ["--pdeathsig", "KILL", ...program]);
  await Promise.race([once(child.stdout!, "data"), child]);
  const curl = async (...args: string[]) =>
    (await execa("curl", ["-sS", "--noproxy", "*", "--cacert", certificate, "-b", cookies, "-c", cookies, ...args]))
      .stdout;
  const redirect = (url: string, ...args: string[]) => curl("-o", "/dev/null", "-w", "%{redirect_url}", ...args, url);
  const back = "redirect_uri=https://client.example.org/back";
  return {
    issuer,
    /** Goes through the login and consent forms as a browser would, and trades the code for an ID token. */
    async login(name: string): Promise<string> {
      fs.rmSync(cookies, { force: true });
      let url = await redirect(`${issuer}/auth?client_id=kubernetes&response_type=code&scope=openid&${back}`);
      for (const form of [`prompt=login&login=${name}&password=any`, "prompt=consent"])
        url = await redirect(await redirect(url, "-d", form));
      const grant = `grant_type=authorization_code&code=${new URL(url).searchParams.get("code")}&${back}`;
      return JSON.parse(await curl("-u", "kubernetes:test", "-d", grant, `${issuer}/token`)).id_token;
    },
    stop: () => child.kill(),
  };
}
