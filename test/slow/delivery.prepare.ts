import { goProgram } from "../../offline/go";
import { runScript } from "../../tools/script";

runScript(async () => void (await goProgram("mailpit", console.error)));
