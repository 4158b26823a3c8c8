/** Settles which suite a run takes and where its program serves: from the settings, or else by a trial boot. */
import type { RunSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { SuiteName } from "../../core/suites.ts";
import { discoverPort } from "../discover.ts";
import type { Image } from "../image.ts";
import { SUITES } from "../suites/index.ts";
import type { Suite } from "../suites/suite.ts";
import { requestOf, timeoutOf } from "../workload.ts";
import type { Setup } from "./run.ts";

/** The settings, with the suite that claims them if they name none, as that suite needs them. */
export function prepareSettings(settings: RunSettings, image: Image): RunSettings {
  const claimant = SuiteName.options.find((name) => SUITES[name].claims?.(settings, image));
  const suite = settings.suite ?? claimant;
  if (image.manifest.variant === "router" && suite !== claimant)
    throw new UnikilnError("invalid_config", `A router has no program. Use the ${claimant} suite.`);
  if (!suite) return settings;
  return SUITES[suite].prepare?.({ ...settings, suite }, image) ?? { ...settings, suite };
}

/** `protocol` is absent for a program that ends. */
function defaultSuite(protocol: RunSettings["protocol"]): SuiteName {
  const spokenBy = (suite: Suite): RunSettings["protocol"] =>
    suite.server === "unused" ? undefined : (suite.protocol ?? "http");
  const found = SuiteName.options.find(
    (name) => SUITES[name].isDefault && spokenBy(SUITES[name]) === protocol,
  );
  if (found) return found;
  throw new UnikilnError("invalid_config", `No suite is the default for ${protocol}. Choose one.`);
}

async function findPort({ settings, sampler, targets, reporter }: Setup): Promise<number | undefined> {
  const suite = settings.suite && SUITES[settings.suite];
  const server = suite?.server ?? "optional";
  if (server === "unused") return undefined;
  if (settings.port !== undefined) return settings.port;
  reporter.discovering("Booting once to see what the program does.");
  const request = requestOf(suite, settings);
  const question = {
    request,
    timeoutSeconds: timeoutOf(settings),
    mayEnd: server === "optional",
    choosesSuite: !suite,
  };
  try {
    const port = await sampler.boot(sampler.entrant(targets[0] ?? ""), { reportListeners: true }, (guest) =>
      discoverPort(guest, question),
    );
    const protocol =
      request.protocol === "redis" ? "Redis's protocol" : (request.protocol ?? "http").toUpperCase();
    reporter.log(
      port === undefined ? "The program runs to an end." : `The program serves ${protocol} on port ${port}.`,
    );
    return port;
  } catch (error) {
    if (!suite?.acceptsAnyProtocol || !(error instanceof UnikilnError) || error.code !== "bad_response")
      throw error;
    reporter.log(`Its first answer is not measured. ${error.message}`);
    return undefined;
  }
}

export async function chooseSuite(setup: Setup): Promise<{ suiteName: SuiteName; port: number | undefined }> {
  const { suite, protocol = "http" } = setup.settings;
  const port = await findPort(setup);
  return { suiteName: suite ?? defaultSuite(port === undefined ? undefined : protocol), port };
}
