// Writes each test's outcome for the test driver. Vitest's own JSON leaves out why a test was skipped.

import { writeFileSync } from "node:fs";

export default class OutcomeReporter {
  /** @param {import("vitest/node").Vitest} vitest */
  onInit(vitest) {
    this.path = String(vitest.config.outputFile);
  }

  /** @param {readonly import("vitest/node").TestModule[]} modules */
  onTestRunEnd(modules) {
    /** @type {import("./tally.mjs").Outcome[]} */
    const outcomes = modules.flatMap((module) =>
      [...module.children.allTests()].map((test) => {
        const result = test.result();
        const reason = result.state === "skipped" ? result.note : undefined;
        return { name: `${module.relativeModuleId} > ${test.fullName}`, state: result.state, reason };
      }),
    );
    if (this.path) writeFileSync(this.path, JSON.stringify(outcomes));
  }
}
