// npm run setup [-- STEP...]

import { SetupError, say } from "./lib/system.mjs";
import { DEFAULT_STEPS, runSteps } from "./setup/steps.mjs";

try {
  runSteps(process.argv.length > 2 ? process.argv.slice(2) : DEFAULT_STEPS);
} catch (error) {
  if (!(error instanceof SetupError)) throw error;
  say(error.message);
  process.exitCode = 1;
}
