import execa from "execa";
import { developerVariables, envFileText } from "../../model/contract/env-file";
import { topologyOf } from "../support/topology";

test("a shell reads every value back as it was", async () => {
  const values = ["a b", `it's "$HOME" \`id\` \\ #`, "two\nlines", "", "http://host:1/a.git"];
  const text = envFileText("lab", Object.fromEntries(values.map((value, index) => [`V${index}`, value])));
  const { stdout } = await execa("sh", { input: `${text}printf '%s|' "$V0" "$V1" "$V2" "$V3" "$V4"` });
  expect(stdout).toBe(values.map((value) => `${value}|`).join(""));
});

test("only what runs gets variables, and a declared push endpoint wins", () => {
  const { gitea } = topologyOf({ gitea: { push_endpoint: "git.example:8000" } });
  const addresses = { "gitea-ui": { host: "192.0.2.1", port: 30_001 } };
  expect(developerVariables({ addresses, gitea })).toEqual({
    GITEA_PUSH_URL: `http://git.example:8000/${gitea.organisation}/${gitea.repository}.git`,
  });
});
