import { goProgram } from "../../offline/go";
import { runScript } from "../../tools/script";

runScript(async () => void (await goProgram("otelcol", console.error)));
