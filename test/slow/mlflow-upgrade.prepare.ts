import { runScript } from "../../tools/script";
import { currentMlflow, earlierMlflow } from "../support/mlflow";
import { postgresPrefix } from "../support/postgres-pod";

runScript(async () => {
  for (const prepare of [postgresPrefix, earlierMlflow, currentMlflow]) await prepare();
});
