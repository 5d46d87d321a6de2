import { firstAccess } from "../../adapters/hosts/first-access";
import { publicKeyFor, withLogin } from "../../adapters/hosts/first-access/login";
import { readRecord, refuseChangedDriver } from "../../adapters/stack/identity-record";
import { keyFingerprint } from "../../adapters/hosts/ssh";
import type { Stack } from "../../adapters/stack";
import { refuseProdExample } from "../../components/base/preflight";
import { namesOf } from "../../model/cluster/hosts";
import type { CommandRunner, Invocation } from "../command";
import { requireNodes } from "../cluster-work";
import { textOption } from "../options";
import { askPassword, passwordIn } from "../passwords";

type Account = "user" | "root";
type Passwords = Partial<Record<Account, string>>;

const FLAGS = { user: "--password-file", root: "--root-password-file" };

function givenPasswords({ options }: Invocation): Passwords {
  const [user, root] = [textOption(options, "passwordFile"), textOption(options, "rootPasswordFile")];
  return { user: user && passwordIn(user, FLAGS.user), root: root && passwordIn(root, FLAGS.root) };
}

async function openNode(invocation: Invocation, stack: Stack, node: string, given: Passwords): Promise<void> {
  const publicKey = await publicKeyFor(stack, node, textOption(invocation.options, "publicKey"));
  // What is typed for one node is never sent to another.
  const known = { ...given };
  const password = async (of: Account): Promise<string> =>
    (known[of] ??= await askPassword(
      `The password of ${of === "root" ? "root" : "your account"} on ${node}`,
      FLAGS[of],
    ));
  const user = await withLogin(stack, node, async (login) => {
    console.error(`${node} (${login.host}) has the host key ${login.hostKeys.map(keyFingerprint).join(", ")}.`);
    await invocation.confirm(`Close SSH on ${node} to passwords, and to every account but yours?`);
    return firstAccess({ stack, node, login, publicKey, password, progress: console.error });
  });
  console.log(`${node}: ${user} logs in by key alone, and has sudo.`);
}

export const run: CommandRunner = async (invocation) => {
  const stack = await invocation.stack();
  requireNodes(stack, invocation.args);
  refuseProdExample(stack);
  const record = readRecord(stack);
  if (record) refuseChangedDriver(stack, record);
  const given = givenPasswords(invocation);
  const nodes = invocation.args.length > 0 ? invocation.args : namesOf(stack.topology.nodes);
  for (const node of nodes) await openNode(invocation, stack, node, given);
};
