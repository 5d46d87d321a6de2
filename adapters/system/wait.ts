import { backOff } from "exponential-backoff";
import { messageOf, NestorError, Refusal } from "../../model/common/errors";

export interface Pace {
  /** With none, the wait has no end of its own. */
  readonly seconds?: number;
  readonly pauseMs: number;
  /** Each pause is that many times the one before, up to `longestPauseMs`. */
  readonly growth?: number;
  readonly longestPauseMs?: number;
}

const AGAIN = Symbol("again");

/** Looks until what it sees `settles` the matter, or time is out, and returns what it saw last. An error is final. */
export function poll<T>(pace: Pace, look: () => T | Promise<T>, settles: (seen: T) => boolean): Promise<T> {
  const { seconds = Infinity, pauseMs, growth = 1, longestPauseMs = Infinity } = pace;
  const deadline = Date.now() + seconds * 1000;
  const once = async (): Promise<T> => {
    const seen = await look();
    return settles(seen) || Date.now() >= deadline ? seen : Promise.reject(AGAIN);
  };
  const pauses = { startingDelay: pauseMs, timeMultiple: growth, maxDelay: longestPauseMs };
  return backOff(once, { ...pauses, numOfAttempts: Infinity, retry: (error) => error === AGAIN });
}

/** Repeats `probe` until it stops throwing. Out of time, it fails with what it last saw. A refusal is final. */
export function eventually<T>(
  what: string,
  seconds: number,
  probe: () => Promise<T>,
  longestPauseMs: number = 2000,
): Promise<T> {
  const deadline = Date.now() + seconds * 1000;
  const retry = (error: unknown): boolean => {
    if (error instanceof Refusal || !(error instanceof NestorError)) return false;
    if (Date.now() > deadline) throw new NestorError(`Waited ${seconds} s for ${what}: ${messageOf(error)}`);
    return true;
  };
  return backOff(probe, {
    startingDelay: 250,
    timeMultiple: 1.5,
    maxDelay: longestPauseMs,
    numOfAttempts: Infinity,
    retry,
  });
}

/** For a lock: undefined while another holds it, which the system reports as `code`. */
export const unlessHeld = (code: string) => (error: NodeJS.ErrnoException) =>
  error.code === code ? undefined : Promise.reject(error);
