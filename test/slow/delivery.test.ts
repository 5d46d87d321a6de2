// The watch's messages, through curl to a real mail server. No cluster is needed.
import { beat, deliver } from "../../adapters/verdicts/watch/delivery";
import { topologyOf } from "../support/topology";
import { HOOK_TOKEN, PASSWORD, startReceivers, type Receivers } from "../support/receivers";

let servers: Receivers;
let receivers: any;

const message = (detail: string): any => ({
  status: "firing",
  at: 0,
  problems: [{ id: "a", status: "fail", detail }],
  deliveredTo: [],
});

beforeAll(async () => {
  servers = await startReceivers();
  const { alerts, site } = servers.keys();
  const [host, port] = alerts.smtp.host.split(":");
  const { relay, addresses } = topologyOf({
    alerts: { to: alerts.to[0], smtp: { ...alerts.smtp, host: "a.example" } },
  }).alerts!;
  const webhooks = [{ url: alerts.to[1], proxy: "" }];
  receivers = { relay: { ...relay, host, port: Number(port), password: PASSWORD }, addresses, webhooks };
  process.env.CURL_CA_BUNDLE = site.ca_file;
});

afterAll(() => servers?.stop());

test("messages wait for a relay that is down, in order, and the webhook gets each once", async () => {
  await servers.stopRelay();
  const first = await deliver("lab", receivers, [message("disk é\n.\nis full"), message("node is down")]);
  expect([first.waiting.length, first.faults, servers.posts.length]).toEqual([
    2,
    [expect.stringMatching(/^mail to ops@/)],
    2,
  ]);
  await servers.startRelay();
  expect(await deliver("lab", receivers, first.waiting)).toEqual({ waiting: [], faults: [] });
  expect(servers.posts.length).toBe(2);
  expect((await servers.mails()).map(({ Text }) => Text.split("\r\n\r\n")[0])).toEqual([
    "disk é\r\n.\r\nis full",
    "node is down",
  ]);
});

test("a wrong password, a wrong URL and an unknown CA are faults that quote no secret", async () => {
  const wrong = {
    ...receivers,
    relay: { ...receivers.relay, password: "s3cret" },
    webhooks: [{ url: `${receivers.webhooks[0].url}x`, proxy: "" }],
  };
  const { faults } = await deliver("lab", wrong, [message("a")]);
  expect(faults).toEqual([expect.stringContaining("Login denied"), expect.stringMatching(/answers 404$/)]);
  expect(faults.join()).not.toMatch(new RegExp(`s3cret|${HOOK_TOKEN}`));
  expect(await beat(wrong.webhooks[0])).toMatch(/^the heartbeat at .* answers 404$/);
  delete process.env.CURL_CA_BUNDLE;
  expect((await deliver("lab", receivers, [message("b")])).faults).toEqual([expect.stringContaining("certificate")]);
  expect(await servers.mails()).toHaveLength(2);
});
