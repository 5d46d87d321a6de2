// Runs the program under Pulumi's mocks, in a process of its own, and prints what it registered.
// Arguments: the stack, `preview` or `up`, and a user's phases as JSON, each with its plan as data.
import * as pulumi from "@pulumi/pulumi";
import { mountStack } from "../../components/base/mount";
import { commandOfUrn } from "../../model/engine/state";

export interface Registered {
  type: string;
  name: string;
  urn: string;
  parent: string;
  provider: string;
  protect: boolean;
  hooks: string[];
  dependencies: string[];
  inputs: any;
}

async function main(stack: string, mode: string, own: any[]) {
  const printed = mode === "up" && { stdout: "what a command printed" };
  const newResource = ({ name, inputs }: any) => ({ id: name, state: { ...inputs, ...printed } });
  const mocks = { newResource, call: () => ({}) };
  await pulumi.runtime.setMocks(mocks, "nestor", stack, mode === "preview");
  const monitor = (pulumi.runtime as any).getMonitor();
  const registered: Registered[] = [];
  const register = monitor.registerResource.bind(monitor);
  // The mocks hide options from newResource, and know no hooks.
  monitor.registerResourceHook = (_request: unknown, done: any) => done(null, {});
  monitor.registerResource = (request: any, done: any) =>
    register(request, (error: unknown, response: any) => {
      registered.push({
        type: request.getType(),
        name: commandOfUrn(response.getUrn()) ?? request.getName(),
        urn: response.getUrn(),
        parent: request.getParent(),
        provider: request.getProvider(),
        protect: request.getProtect(),
        hooks: request.getHooks()?.getBeforeDeleteList() ?? [],
        dependencies: request.getDependenciesList(),
        inputs: request.getObject().toJavaScript(),
      });
      done(error, response);
    });
  const phases = own.map((phase) => ({ ...phase, plan: () => phase.plan }));
  const refusal = await mountStack({ phases }).then(
    () => undefined,
    (error) => error.message,
  );
  await (pulumi.runtime as any).waitForRPCs();
  process.stdout.write(`\n${JSON.stringify({ registered, refusal })}`, () => process.exit(0));
}

void main(process.argv[2]!, process.argv[3]!, JSON.parse(process.argv[4]!));
