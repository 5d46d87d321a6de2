// Reports whether a TCP connection opens. A name that does not resolve says nothing of a policy, so it is an error.
import { lookup } from "node:dns/promises";
import { writeFileSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const { TARGET_HOST, TARGET_PORT, EXPECTED, REPORT_FILE } = process.env;

async function report(tries = 4) {
  const { address } = await lookup(TARGET_HOST, 4);
  const socket = connect({ host: address, port: Number(TARGET_PORT), timeout: 10_000 });
  const open = await new Promise((resolve) => {
    socket.on("connect", () => resolve(true));
    for (const event of ["error", "timeout"]) socket.on(event, () => resolve(false));
  });
  socket.destroy();
  // Policies reach a new pod a moment after it has started.
  return open === (EXPECTED === "open") || tries === 1 ? { open } : sleep(2000).then(() => report(tries - 1));
}

writeFileSync(REPORT_FILE, JSON.stringify(await report().catch((error) => ({ error: error.message }))));
