import { runScript } from "../../tools/script";
import { debian12Root } from "../support/debian-12";

runScript(async () => void (await debian12Root()));
