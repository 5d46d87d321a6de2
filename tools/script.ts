import "../components/catalogue";
import { keepProjectOwner } from "../adapters/system/project";
import { NestorError } from "../model/common/errors";

/** Runs an npm script's body with its arguments. It may return an exit code. */
export function runScript(main: (args: string[]) => Promise<number | void>): void {
  keepProjectOwner()
    .then(() => main(process.argv.slice(2)))
    .then(
      (exitCode) => (process.exitCode = exitCode ?? 0),
      (error: unknown) => {
        console.error(error instanceof NestorError ? error.message : error);
        process.exitCode = error instanceof NestorError ? error.exitCode : 1;
      },
    );
}
