import type { Check } from "../../../model/phase/checks";
import { watchedBy } from "../../../model/verdicts/health/check-names";
import type { KubeClient } from "../../kube/client";

/** Each is a connection. A gate needs all its checks, so it loses no time by watching only the first few. */
const MOST_WATCHES = 8;
/** Changes come in bursts, and one look serves a whole burst. */
const SETTLE_MS = 50;

/** The watches on what a gate still waits for. They only say when to look again: the look reads the objects itself. */
export class Watches {
  private readonly running = new Map<string, { readonly stop: AbortController; isLive: boolean }>();
  private hasChanged = false;
  private wake?: () => void;

  constructor(private readonly cluster: () => Promise<KubeClient>) {}

  /** Watches what these checks read, and nothing else. A watch that has ended is started again. */
  follow(checks: readonly Check[]): void {
    const targets = checks.flatMap((check) => watchedBy(check) ?? []).slice(0, MOST_WATCHES);
    const wanted = new Map(targets.map((target) => [JSON.stringify(target), target]));
    for (const [key, { stop }] of this.running) {
      if (wanted.has(key)) continue;
      stop.abort();
      this.running.delete(key);
    }
    for (const [key, target] of wanted) {
      if (this.running.has(key)) continue;
      const watch = { stop: new AbortController(), isLive: false };
      this.running.set(key, watch);
      const onChange = (): void => {
        watch.isLive = this.hasChanged = true;
        this.wake?.();
      };
      // The next look meets the same error, and reports it.
      void this.cluster()
        .then((cluster) => cluster.watch(target, watch.stop.signal, onChange))
        .catch(() => undefined)
        .then(() => {
          if (this.running.get(key) === watch) this.running.delete(key);
          if (watch.isLive && !watch.stop.signal.aborted) onChange();
        });
    }
  }

  /** Whether the API is known to report every change that matters to this check. */
  covers(check: Check): boolean {
    return watchedBy(check)?.every((target) => this.running.get(JSON.stringify(target))?.isLive) ?? false;
  }

  /** Returns at the first change since the last call, or after `ms`. */
  async nextChange(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      timer = setTimeout(resolve, ms);
      this.wake = resolve;
      if (this.hasChanged) resolve();
    });
    clearTimeout(timer);
    if (this.hasChanged) await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
    this.hasChanged = false;
  }
}
