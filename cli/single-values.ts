/** Commander keeps the last value of a flag that is given twice, and drops the first in silence. */
import type { Command } from "commander";

/** Makes a command and its subcommands refuse a second value for any flag whose help does not say "(repeatable)". */
export function refuseRepeatedFlags(command: Command): void {
  for (const option of command.options) {
    const takesValue = option.required || option.optional;
    if (!takesValue || option.variadic || option.description.includes("(repeatable)")) continue;
    let isGiven = false;
    command.on(`option:${option.name()}`, () => {
      // The values are not shown, since either may be a secret.
      if (isGiven)
        command.error(`error: ${option.long ?? option.short} takes one value, and was given twice.`);
      isGiven = true;
    });
  }
  command.commands.forEach(refuseRepeatedFlags);
}
