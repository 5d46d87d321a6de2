import { installSystemPackages } from "../../adapters/toolchain/apt";
import { runScript } from "../../tools/script";

runScript(() => installSystemPackages({ tinyproxy: "tinyproxy-bin", skopeo: "skopeo" }, console.error));
