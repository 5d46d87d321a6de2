import { eventually, poll } from "../../adapters/system/wait";
import { NestorError, Refusal } from "../../model/common/errors";

beforeEach(() => jest.useFakeTimers({ now: 0 }));
afterEach(() => jest.useRealTimers());

async function finish<T>(wait: Promise<T>) {
  await Promise.allSettled([wait, jest.runAllTimersAsync()]);
  return wait;
}

test("the pauses grow up to the longest, and the last look is returned when time is out", async () => {
  const look = jest.fn(() => Date.now());
  const pace = { seconds: 1, pauseMs: 100, growth: 2, longestPauseMs: 400 };
  expect(await finish(poll(pace, look, () => false))).toBe(1100);
  expect(look.mock.results.map(({ value }) => value)).toEqual([0, 100, 300, 700, 1100]);
});

test("with no time at all, it still looks once", async () => {
  expect(await finish(poll({ seconds: 0, pauseMs: 100 }, Date.now, () => false))).toBe(0);
});

test("a probe is repeated until it passes, or fails with what it last saw", async () => {
  const from = (time: number) => async () =>
    Date.now() >= time ? "ready" : Promise.reject(new NestorError(`down at ${Date.now()}`));
  await expect(finish(eventually("the API", 0.5, from(5000)))).rejects.toThrow("0.5 s for the API: down at 625");
  expect(await finish(eventually("the API", 60, from(5000)))).toBe("ready");
});

test.each([new Refusal("another cluster"), new TypeError("a bug")])("%s ends the wait at once", async (error) => {
  await expect(finish(eventually("the API", 60, () => Promise.reject(error)))).rejects.toBe(error);
  expect(Date.now()).toBe(0);
});
