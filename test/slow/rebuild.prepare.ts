import "../../components/catalogue";
import { gather } from "../../adapters/upstream/mirror/fill";
import { runScript } from "../../tools/script";
import { BRICK_IMAGES } from "../support/rebuilt-site";

runScript(async () => void (await gather({ versions: [], images: BRICK_IMAGES }, { progress: console.error })));
