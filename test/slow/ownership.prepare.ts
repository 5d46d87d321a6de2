import { runScript } from "../../tools/script";
import { sshRoot } from "../support/ssh-root";

runScript(async () => void (await sshRoot()));
