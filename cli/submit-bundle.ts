// The entry point of dist/unikiln-submit.mjs, which is `unikiln submit` in one file. scripts/setup/bundle.mjs builds it.

import { existsSync } from "node:fs";
import { checkEnvironment } from "../client/environment.ts";
import { runProgram } from "./program.ts";
import { register } from "./submit.ts";

/** The bundler puts the package's version here. */
declare const UNIKILN_VERSION: string;

const args = process.argv.slice(2);
// The command's name may be left out.
const isNamed = args[0] === "submit" && !existsSync("submit");

await runProgram(UNIKILN_VERSION, isNamed ? args : ["submit", ...args], (program) => {
  register(program);
  program.hook("preAction", () => checkEnvironment("submit"));
});
