// How long the command line takes to answer, over what Node takes to start.
import { fileURLToPath } from "node:url";
import { alternate, execute, median } from "../support.js";

const MAIN = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

async function milliseconds(...args) {
  const began = performance.now();
  await execute(process.execPath, args);
  return performance.now() - began;
}

export async function* measure() {
  const [bare, help] = (await alternate([() => milliseconds("-e", "0"), () => milliseconds(MAIN, "--help")], 21)).map(
    median,
  );
  yield {
    measure: "`recloom --help`, over a bare `node`",
    value: `${Math.round(help - bare)} ms`,
    target: "under 150 ms",
    met: help - bare < 150,
  };
}
