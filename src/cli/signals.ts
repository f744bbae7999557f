import type { Log } from "../base/words.js";

const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGUSR1"] as const;
/** How long a stopped run may take over its set-up or first step. */
const SETUP_GRACE_MS = 3000;

/** `hasState` tells whether there is anything to save. */
export function stopOnSignals(log: Log, hasState: () => boolean): AbortSignal {
  const stop = new AbortController();
  // A read of a silent pipe cannot be cancelled, and even `process.exit` waits for it.
  const endIfIdle = (signal: NodeJS.Signals): void => {
    if (hasState()) return;
    log("Warning: stopped before the first step, so there is nothing to save.");
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  };
  for (const signal of STOP_SIGNALS) {
    process.on(signal, () => {
      if (stop.signal.aborted && signal === "SIGINT" && hasState()) process.exit(130);
      log(
        `${signal}: finishing the step and saving.${signal === "SIGINT" ? " Press Ctrl-C again to quit without." : ""}`,
      );
      stop.abort();
      setTimeout(endIfIdle, SETUP_GRACE_MS, signal === "SIGINT" ? signal : "SIGTERM").unref();
    });
  }
  return stop.signal;
}
