// How long the command line takes to answer, beyond what Node takes to start.
import { median } from "../support/figures.js";
import { alternate, commandLine, execute } from "../support/runs.js";

async function milliseconds(...args) {
  const began = performance.now();
  await execute(process.execPath, args);
  return performance.now() - began;
}

export async function* measure(context) {
  const contenders = [() => milliseconds("-e", "0"), () => milliseconds(commandLine(), "--help")];
  const [bare, help] = (await alternate(context, contenders, 21)).map(median);
  yield ["`recloom --help`, beyond a bare `node`", `${Math.round(help - bare)} ms`];
}
