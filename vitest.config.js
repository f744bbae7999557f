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
    server: { deps: { external: [/\/dist\//] } },
    // Some tests mostly wait for a server to start.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    testTimeout: 240_000,
    hookTimeout: 120_000,
  },
});
