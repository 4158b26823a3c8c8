// When npm installs from a git URL it runs no `prepack`, only this, which it also runs after every `npm ci`.
// It sets the variable just in the first case.

import { runSteps } from "./setup/steps.mjs";

if (process.env._PACOTE_NO_PREPARE_) runSteps(["build"]);
