/** Settles which suite a run takes, and where and what its program serves: from the settings, or else by a trial boot. */
import type { RunSettings } from "../../core/config.ts";
import { UnikilnError } from "../../core/errors.ts";
import { SuiteName } from "../../core/suites.ts";
import { discover, type Serving } from "../discover.ts";
import { protocolOf } from "../http/probe.ts";
import type { Image } from "../image.ts";
import { PROTOCOLS } from "../protocols/index.ts";
import type { ProtocolName } from "../protocols/protocol.ts";
import { SUITES } from "../suites/index.ts";
import type { Suite } from "../suites/suite.ts";
import { requestOf, timeoutOf } from "../workload.ts";
import type { Setup } from "./run.ts";

/** What the suite's server must speak. Absent if it needs none. */
function spokenBy({ server, protocol = "http" }: Suite): ProtocolName | undefined {
  return server === "required" ? protocol : undefined;
}

/** The suite for a server of that protocol or, without one, for a program that ends. */
export function suiteFor(protocol: ProtocolName | undefined): SuiteName {
  const found = SuiteName.options.find(
    (name) => SUITES[name].isDefault && spokenBy(SUITES[name]) === protocol,
  );
  if (found) return found;
  throw new UnikilnError("invalid_config", `No suite is the default for ${protocol}. Choose one.`);
}

/** A server of HTTP may speak HTTP/2 as well, so that protocol rules out no suite. */
function checkProtocol(name: SuiteName, { protocol = "http" }: RunSettings): void {
  const needed = spokenBy(SUITES[name]);
  if (protocol === "http" || !needed || needed === protocol) return;
  const cause = `This program speaks ${PROTOCOLS[protocol].title}, and the ${name} suite needs ${PROTOCOLS[needed].title}.`;
  throw new UnikilnError("invalid_config", `${cause} Use the ${suiteFor(protocol)}, boot or memory suite.`);
}

/** The settings, with the suite that claims them if they name none, as that suite needs them. */
export function prepareSettings(settings: RunSettings, image: Image): RunSettings {
  const { protocol = "http" } = settings;
  const claimant = SuiteName.options.find((name) => SUITES[name].claims?.(settings, image));
  const suite = settings.suite ?? claimant ?? (protocol === "http" ? undefined : suiteFor(protocol));
  if (image.manifest.variant === "router" && suite !== claimant)
    throw new UnikilnError("invalid_config", `A router has no program. Use the ${claimant} suite.`);
  if (!suite) return settings;
  const prepared = SUITES[suite].prepare?.({ ...settings, suite }, image) ?? { ...settings, suite };
  checkProtocol(suite, prepared);
  return prepared;
}

/** Absent if the program does not serve, or is not asked. */
async function findServing({ settings, sampler, targets, reporter }: Setup): Promise<Serving | undefined> {
  const suite = settings.suite && SUITES[settings.suite];
  const server = suite?.server ?? "optional";
  if (server === "unused") return undefined;
  const { port } = settings;
  const { protocol = suite && spokenBy(suite), ...request } = requestOf(suite, settings);
  // A port alone is not enough, since an image's EXPOSE gives one and says nothing of the protocol.
  if (port !== undefined && protocol) return { port, protocol };
  reporter.discovering("Booting once to see what the program does.");
  const question = {
    request: { ...request, protocol },
    port,
    timeoutSeconds: timeoutOf(settings),
    mayEnd: server === "optional",
    choosesSuite: !suite,
  };
  try {
    const found = await sampler.boot(sampler.entrant(targets[0] ?? ""), { reportListeners: true }, (guest) =>
      discover(guest, question),
    );
    reporter.log(
      found
        ? `The program serves ${protocolOf(found).title} on port ${found.port}.`
        : "The program runs to an end.",
    );
    return found;
  } catch (error) {
    const isMisunderstood = error instanceof UnikilnError && error.code === "bad_response";
    if (!isMisunderstood || !suite?.acceptsAnyProtocol || port !== undefined) throw error;
    reporter.log(`Its first answer is not measured. ${error.message}`);
    return undefined;
  }
}

export interface Choice extends Pick<RunSettings, "port" | "protocol"> {
  suiteName: SuiteName;
}

export async function chooseSuite(setup: Setup): Promise<Choice> {
  const { settings, rig } = setup;
  const { port, protocol: spoken } = (await findServing(setup)) ?? {};
  const protocol = spoken === "tcp" || spoken === "udp" ? undefined : spoken;
  if (settings.suite) return { suiteName: settings.suite, port, protocol };
  const suiteName = suiteFor(protocol);
  // It may refuse the settings, as it would have done had it been named.
  SUITES[suiteName].prepare?.(settings, rig.image);
  return { suiteName, port, protocol };
}
