import { runScript } from "../../tools/script";
import { postgresPrefix } from "../support/postgres-pod";

runScript(async () => void (await postgresPrefix()));
