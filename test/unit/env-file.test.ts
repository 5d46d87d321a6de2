import execa from "execa";
import { endpointSpecs } from "../../model/contract";
import { developerVariables, envFileText } from "../../model/contract/env-file";
import { topologyOf } from "../support/topology";

test("a shell reads every value back as it was", async () => {
  const values = ["a b", `it's "$HOME" \`id\` \\ #`, "two\nlines", "", "http://host:1/a.git"];
  const text = envFileText("lab", Object.fromEntries(values.map((value, index) => [`V${index}`, value])));
  const { stdout } = await execa("sh", { input: `${text}printf '%s|' "$V0" "$V1" "$V2" "$V3" "$V4"` });
  expect(stdout).toBe(values.map((value) => `${value}|`).join(""));
});

test("a declared push endpoint wins over the exposed address", () => {
  const variablesOf = (topology) => endpointSpecs(topology).find(({ id }) => id === "gitea-ui")!.variables!;
  const address = { host: "2001:db8::1", port: 30_001 };
  const urls = [{}, { push_endpoint: "git.example:8000" }].map(
    (gitea) => developerVariables(variablesOf(topologyOf({ gitea })), address, "", "t0ken").GITEA_PUSH_URL,
  );
  expect(urls).toEqual(
    ["[2001:db8::1]:30001", "git.example:8000"].map((at) => `http://nestor-push:t0ken@${at}/atlas/atlas.git`),
  );
});
