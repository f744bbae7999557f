import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { V8_FLAGS } from "./test/support/v8-flags.js";

// Tests run the built package as it ships: its reader thread needs real files.
export default defineConfig({
  test: {
    include: ["test/**/*.test.js"],
    exclude: ["test/gpu/**"],
    tags: [
      {
        name: "slow",
        description: "Takes seconds of CPU time. `npm run test:slow` runs these, and `npm test` the others.",
      },
    ],
    globalSetup: [
      "test/support/fresh-build.js",
      "test/support/scratch-in-memory.js",
      "test/support/shared-seaweedfs.js",
    ],
    // A process for each file would import and warm up the library again, which takes longer than most files' tests.
    isolate: false,
    setupFiles: "test/support/tidy-up.js",
    execArgv: V8_FLAGS,
    // Tests reach no outside host, and with this set Node reads all its certificates at the start of every command.
    env: { NODE_EXTRA_CA_CERTS: "" },
    server: { deps: { external: [/\/dist\//] } },
    // Some tests mostly wait, for a server to start or to notice a change.
    maxWorkers: Math.max(4, availableParallelism() - 1),
    testTimeout: 240_000,
    hookTimeout: 120_000,
  },
});
