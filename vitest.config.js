import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";

// Tests run the built package as it ships: its reader thread needs real files.
export default defineConfig({
  test: {
    include: ["test/**/*.test.js"],
    globalSetup: "test/support/fresh-build.js",
    // A process for each file would import and warm up the library again, which takes longer than most files' tests.
    isolate: false,
    setupFiles: "test/support/tidy-up.js",
    // Every core is busy, so the collector's helper threads would only wait for each other.
    execArgv: ["--single-threaded-gc"],
    // Tests reach no outside host, and with this set Node reads all its certificates at the start of every command.
    env: { NODE_EXTRA_CA_CERTS: "" },
    server: { deps: { external: [/\/dist\//] } },
    // Some tests mostly wait for a server to start.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    testTimeout: 240_000,
    hookTimeout: 120_000,
  },
});
