// mirror-daemon FOLDER URL. It prints one line once it listens.
import { serveMirror } from "../../upstream/mirror/server";

const [folder = "", url = ""] = process.argv.slice(2);
const { hostname, port } = new URL(url);

void serveMirror(folder, { host: hostname, port: Number(port) }, console.error).then(() => console.log(url));
