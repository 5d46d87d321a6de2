import { execFileSync } from "node:child_process";
import fc from "fast-check";
import fs from "node:fs";
import "../../components/catalogue";
import { packageRoot } from "../../adapters/system/project";
import {
  registrationObstacle,
  judgeHosts,
  judgeSurvey,
  judgeUserNamespaces,
  type HostFacts,
} from "../../model/hosts/preflight";
import { allPhases } from "../../model/phase/registry";
import { topologyOf } from "../support/topology";
import { shellCommand } from "../../model/common/shell";

const host = (node: string, changes: Partial<HostFacts> = {}): HostFacts => ({
  node,
  hostKeys: [`key-${node}`],
  marker: "",
  origin: "",
  greeting: "",
  hostname: node,
  machineId: `id-${node}`,
  system: "debian 13",
  hasSudo: true,
  hasPython: true,
  hasApt: true,
  runsKubernetes: false,
  cpus: 2,
  memoryBytes: 3.8 * 2 ** 30,
  clockOffsetSeconds: 0,
  address: `address-${node}`,
  addressIsMeant: false,
  network: { addresses: [{ address: `address-${node}`, device: "eth0", tunnel: false }], routes: [], client: "" },
  blocksTunnel: false,
  listeners: [],
  freeBytes: 20 * 2 ** 30,
  missingDisks: [],
  vipHolder: "",
  isContainer: false,
  restrictsUserNamespaces: false,
  ...changes,
});
const site = topologyOf({ target_kind: "prod" }, "site");
const failures = (...hosts: HostFacts[]) =>
  judgeHosts(hosts, site)
    .filter(({ status }) => status === "fail")
    .map(({ id }) => id);

test("every problem of every host is reported", () => {
  expect(failures(host("a"), host("b"))).toEqual([]);
  expect(
    failures(
      host("a", { hasSudo: false, cpus: 1, machineId: "clone" }),
      host("b", { system: "ubuntu 24.10", clockOffsetSeconds: 400, greeting: "hi\n", machineId: "clone" }),
    ),
  ).toEqual(["a/sudo", "a/size", "a/unique", "b/shell", "b/os", "b/clock", "b/unique"]);
});

test("where images are built, a server's restriction of user namespaces is lifted, and a container's is a fault", () => {
  const verdictOn = (layer: string, changes: Partial<HostFacts>) =>
    judgeHosts([host("a", changes)], topologyOf({ layers: [layer] })).find(({ id }) => id === "a/builds");
  const [server, container] = [false, true].map((isContainer) => ({ isContainer, restrictsUserNamespaces: true }));
  for (const layer of ["buildkit", ...allPhases().flatMap(({ name, builds }) => (builds ? name : []))]) {
    expect(verdictOn(layer, server!)).toMatchObject({ status: "ok", detail: expect.stringMatching(/sets kernel\./) });
    expect(verdictOn(layer, container!)).toMatchObject({ status: "fail", detail: expect.stringMatching(/sysctl -w/) });
    expect(verdictOn(layer, { isContainer: true })).toBeUndefined();
  }
  expect(verdictOn("registry", container!)).toBeUndefined();
});

test("the workflow applies that remedy to its Ubuntu runners, whose sandboxes build images", () => {
  const [, command] = /`(.*)`/.exec(judgeUserNamespaces({ isContainer: true })[2])!;
  expect(fs.readFileSync(`${packageRoot}/.github/actions/prepare/action.yaml`, "utf8")).toContain(`run: ${command}`);
});

test("a host needs python3, or apt to get it", () => {
  expect(failures(host("a", { hasPython: false }), host("b", { hasPython: false, hasApt: false }))).toEqual([
    "b/python",
  ]);
});

test("a tunnel's address must be asked for, and an address in a range stops a newcomer only", () => {
  const on = (address: string, tunnel: boolean) => ({
    address,
    network: { addresses: [{ address, device: "any", tunnel }], routes: [], client: "" },
  });
  expect(
    failures(
      host("guessed", on("100.64.0.1", true)),
      host("named", { ...on("100.64.0.2", true), addressIsMeant: true }),
      host("newcomer", on("10.100.0.3", false)),
      host("member", { ...on("10.100.0.4", false), runsKubernetes: true }),
    ),
  ).toEqual(["guessed/address", "newcomer/ranges"]);
});

test("a host must be unregistered or ours, and another clone's stack of the same name is a stranger", () => {
  expect(registrationObstacle(host("a"), "banc 1")).toBeUndefined();
  expect(registrationObstacle(host("a", { marker: "banc 1", runsKubernetes: true }), "banc 1")).toBeUndefined();
  expect(registrationObstacle(host("a", { marker: "banc 2" }), "banc 1")).toContain('found "banc 2"');
  expect(registrationObstacle(host("a", { runsKubernetes: true }), "banc 1")).toContain("nestor did not create");
});

test("a survey names unreachable and foreign hosts, and a remedy that prod accepts", () => {
  const hosts = [host("c", { hasSudo: false }), host("a", { marker: "other 2" })];
  const verdicts = judgeSurvey({ hosts, unreachable: [{ node: "b", reason: "no answer" }] }, site, "site 1");
  expect(verdicts.filter(({ status }) => status !== "ok")).toMatchObject([
    { id: "a/claim" },
    { id: "b/reach" },
    { id: "c/sudo", detail: expect.stringContaining("`nestor node first-access c -s site`") },
  ]);
});

test("words sent to a node's shell stay words", () => {
  const words = [
    "",
    "a b",
    "it's!",
    "$(id)",
    "`id`",
    "*",
    "~",
    "a=b",
    "\\",
    "\n",
    ...fc.sample(fc.string(), { seed: 1, numRuns: 200 }),
  ];
  const echoed = execFileSync("sh", ["-c", shellCommand(["printf", "%s\\0", ...words])], { encoding: "utf8" });
  expect(echoed.split("\0").slice(0, -1)).toEqual(words);
});
