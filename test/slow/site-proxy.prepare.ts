import { installSystemPackages } from "../../adapters/toolchain/apt";
import { runScript } from "../../tools/script";

runScript(() => installSystemPackages({ tinyproxy: "tinyproxy-bin" }, console.error));
