import { NestorError, Refusal } from "../../model/common/errors";
import { isOfNamesake, MARKER_PATH, markerOf, recoveryHint } from "../../model/hosts/identity";
import { isProdExample, type Stack } from "../stack";
import { readRecord } from "../stack/identity-record";
import { firstContact } from "./ssh";

/** For a clone that is bound to no cluster: its plan would be that of a first mount, on servers that run the stack. */
export async function refuseMountedNamesake(stack: Stack): Promise<void> {
  const record = readRecord(stack);
  if (stack.topology.kind !== "prod" || isProdExample(stack) || record?.fingerprint) return;
  const read = ["sh", "-c", `echo "@@$(cat ${MARKER_PATH} 2>/dev/null)"`];
  const marked = await Promise.all(
    stack.topology.nodes.map(async ({ name, address }) => {
      // Why a host can't be read is for the mount to say.
      const answer = await (address ? firstContact(stack, name, read) : undefined)?.catch((error: unknown) => {
        if (!(error instanceof NestorError)) throw error;
      });
      const marker = answer?.stdout.split("@@").at(-1) ?? "";
      return isOfNamesake(marker, stack.name) && marker !== (record && markerOf(record)) ? name : [];
    }),
  );
  if (marked.flat().length === 0) return;
  throw new Refusal(
    `another stack called ${stack.name} is mounted on ${marked.flat().join(", ")}, and this clone has no state for it. ` +
      recoveryHint(stack.name),
  );
}
