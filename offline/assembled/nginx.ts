import { unpackedDebian } from "./debian";
import type { Layer } from "./image-folder";
import { programs } from "./layers";
import type { Materials, Recipe } from "./recipe";

const MODULES = ["mail", "stream"];
const moduleFile = (name: string): string => `/usr/lib/nginx/modules/ngx_${name}_module.so`;

/** Upstream's nginx has built in what Debian's loads as modules. */
async function nginxLayer({ progress }: Materials): Promise<Layer> {
  const tree = await unpackedDebian(progress, ["nginx", ...MODULES.map((name) => `libnginx-mod-${name}`)]);
  const loads = MODULES.map((name) => `load_module ${moduleFile(name)};`).join(" ");
  return {
    ...(await programs(tree, { "/usr/lib/nginx/nginx": `${tree}/usr/sbin/nginx` })),
    ...Object.fromEntries(MODULES.map(moduleFile).map((file) => [file, { copyOf: tree + file }])),
    "/usr/sbin/nginx": { text: `#!/bin/sh\nexec /usr/lib/nginx/nginx -g '${loads}' "$@"\n` },
  };
}

export const NGINX: Recipe = { layers: [nginxLayer], config: { Cmd: ["nginx"] } };
