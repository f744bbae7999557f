import { defineConfig } from "vitest/config";

// Tests run the built package as it ships: its reader thread needs real files.
export default defineConfig({
  test: {
    include: ["test/**/*.test.js"],
    server: { deps: { external: [/\/dist\//] } },
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
