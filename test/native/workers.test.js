import { spawnSync } from "node:child_process";
import { expect } from "vitest";
import { nativeTest } from "./support.js";

const LOAD = new URL("../../dist/native/load.js", import.meta.url);
const BUSY = `import("${LOAD}").then(({ loadKernels }) => {
  const [kernels, values] = [loadKernels({ threads: 1 }), new Float32Array(8)];
  require("node:worker_threads").parentPort.postMessage("busy");
  for (;;) kernels.sumSquares({ values });
})`;
const HOST = `for (let turn = 0; turn < 10; turn++) {
  const worker = new (require("node:worker_threads").Worker)(process.argv[1], { eval: true });
  worker.once("message", () => setTimeout(() => worker.terminate(), 5));
}`;

nativeTest("a thread that is ended inside a kernel does not take the process with it", () => {
  const { status, signal, stderr } = spawnSync(process.execPath, ["-e", HOST, BUSY], { encoding: "utf8" });
  expect({ status, signal, stderr }).toEqual({ status: 0, signal: null, stderr: "" });
});
