/** An error that the user can act on: its message names the cause and the remedy, and it prints with no stack trace. */
export class NestorError extends Error {
  readonly exitCode: number = 1;
}

export class UsageError extends NestorError {
  override readonly exitCode: number = 2;
}

/** Starts the message of every refusal. */
export const REFUSAL_PREFIX = "Refused: ";

/** A guard said no, before anything was changed. */
export class Refusal extends NestorError {
  override readonly exitCode: number = 2;

  constructor(readonly reason: string) {
    super(REFUSAL_PREFIX + reason);
  }
}

/** The target could not be read. That shows nothing either way, so checks report it as `skip`. */
export class Unreachable extends NestorError {}

/** No answer came in time. Unlike a refused connection, that does not show that the target is down. */
export class TimedOut extends Unreachable {}

export function messageOf(error: unknown): string {
  return typeof error === "object" && error !== null && "message" in error ? String(error.message) : String(error);
}

/** For `catch`: what does not answer gives nothing, and any other error goes on. */
export function unlessUnreachable(error: unknown): undefined {
  if (!(error instanceof Unreachable)) throw error;
}
