import { Refusal } from "../common/errors";

/** Short flags of ansible-playbook that take no value, so `i` may follow them in one word. */
const SHORT_INVENTORY = /^-[bkvCDJKh]*i/;
/** ansible-playbook takes any unambiguous start of a long flag. */
const LONG_INVENTORY = /^--i(n[a-z-]*)?(=|$)/;

export function refuseOtherInventory(args: readonly string[]): void {
  const flag = args.find((argument) => SHORT_INVENTORY.test(argument) || LONG_INVENTORY.test(argument));
  if (!flag) return;
  throw new Refusal(
    `${flag.split("=")[0]} would give Ansible another inventory than the stack's. ` +
      "Choose the stack with -s, and some of its nodes with --limit.",
  );
}
