import { defineConfig } from "vitest/config";

/** `npm run test:long` runs the `*.long.test.ts` files, which `npm test` has no time for. */
const LONG = "**/*.long.test.ts";
const isLong = process.env.UNIKILN_TESTS === "long";

export default defineConfig({
  test: {
    include: [isLong ? LONG : "**/*.test.ts"],
    exclude: ["**/node_modules/**", "**/target/**", "dist/**", "**/.next/**", ...(isLong ? [] : [LONG])],
    // Guests are emulated and servers are real, so few files run at once and deadlines are generous.
    maxWorkers: isLong ? 1 : 2,
    testTimeout: 120_000,
    hookTimeout: 180_000,
  },
});
