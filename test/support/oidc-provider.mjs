// A certified OpenID provider with one client, whose form takes any login. Arguments: issuer, key, certificate.
import { generateKeyPairSync } from "node:crypto";
import fs from "node:fs";
import https from "node:https";
import Provider from "oidc-provider";

const [issuer, key, cert] = process.argv.slice(2);
const signingKey = generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" });
const provider = new Provider(issuer, {
  clients: [{ client_id: "kubernetes", client_secret: "test", redirect_uris: ["https://client.example.org/back"] }],
  jwks: { keys: [signingKey] },
  pkce: { required: () => false },
});
const { hostname, port } = new URL(issuer);
https
  .createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, provider.callback())
  .listen(port, hostname, () => console.log("listening"));
