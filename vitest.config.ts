import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["**/*.test.ts"],
    exclude: ["**/node_modules/**", "**/target/**", "dist/**", "**/.next/**"],
    // Guests are emulated and servers are real, so files take turns and deadlines are generous.
    fileParallelism: false,
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
});
