import { runScript } from "../../tools/script";
import { DISK_AND_FIREWALL_TOOLS, ensureLimaGuest } from "../support/debian-guest";

runScript(async () => void (await ensureLimaGuest(DISK_AND_FIREWALL_TOOLS, console.error)));
