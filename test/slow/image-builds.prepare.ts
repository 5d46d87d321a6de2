import { wheelsPiece } from "../../adapters/upstream/mirror/pieces";
import { runScript } from "../../tools/script";

runScript(async () => void (await wheelsPiece(["six==1.17.0"], console.error)));
