import { runScript } from "../../tools/script";
import { ensureLimaGuest } from "../support/lima-guest";

runScript(async () => void (await ensureLimaGuest(console.error)));
