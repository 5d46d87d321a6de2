import { runScript } from "../../tools/script";
import { installSystemPackages } from "../../tools/setup/apt";

runScript(() => installSystemPackages({ skopeo: "skopeo" }, console.error));
