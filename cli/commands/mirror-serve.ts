import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { serveMirror } from "../../adapters/upstream/mirror/server";
import { readIndex, requireWhole, standInWarning } from "../../adapters/upstream/mirror/bundle-index";
import { UsageError } from "../../model/common/errors";
import type { CommandRunner } from "../command";
import { textOption } from "../options";

function addressOf(text: string): { host: string; port: number } {
  const [, host, port] = /^(?:([\w.-]*):)?(\d{1,5})$/.exec(text) ?? [];
  if (port && Number(port) < 65536) return { host: host || "0.0.0.0", port: Number(port) };
  throw new UsageError(
    `--listen takes a port, or an address and a port such as 10.0.0.5:8080, not ${JSON.stringify(text)}.`,
  );
}

export const run: CommandRunner = async ({ args: [folder = ""], options }) => {
  const address = addressOf(textOption(options, "listen") ?? "8080");
  const index = readIndex(folder);
  await requireWhole(folder, index);
  const warning =
    index.format === 1
      ? `Warning: ${folder} holds no packages, so it can't supply a node. Make it with \`nestor artifact bundle --complete\`.`
      : standInWarning(index);
  if (warning) console.error(warning);
  const server = await serveMirror(folder, address, console.error);
  const { port } = server.address() as AddressInfo;
  console.log(`Serving ${folder} at http://${address.host}:${port}. Set site.mirror to it, as the nodes reach it.`);
  await once(server, "close");
};
