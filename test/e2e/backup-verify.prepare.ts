import { packageRoot } from "../../adapters/system/project";
import { ensureTools } from "../../adapters/toolchain";
import { runScript } from "../../tools/script";

runScript(async () => void (await ensureTools(["restic"], { root: packageRoot, progress: console.error })));
