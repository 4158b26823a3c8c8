/** What `--core` and `--gdb` add to a run. */
import { invalidConfig } from "../../core/errors.ts";
import type { RunImageOptions } from "../run-image.ts";
import { GDBSERVER_PORT, withGdbserver } from "./gdbserver.ts";
import { CoreFile } from "./keeper.ts";

export interface DebugOptions {
  /** Where to keep a whole core dump. */
  coreFile?: string;
  /** The port of loopback on which the program waits for gdb. */
  gdbPort?: number;
}

type Work<T> = (options: RunImageOptions) => Promise<T>;

async function withCore<T>(options: RunImageOptions, work: Work<T>): Promise<T> {
  const { coreFile, target = "unikernel", onNote = () => {} } = options;
  if (coreFile === undefined) return work(options);
  if (target !== "unikernel")
    throw invalidConfig(`Only the unikernel gives a core dump, not the ${target} target.`);
  const core = await CoreFile.at(coreFile, onNote);
  return work({ ...options, core }).finally(() => core.close());
}

function withGdb<T>(options: RunImageOptions, work: Work<T>): Promise<T> {
  const { gdbPort, target = "unikernel", volumes = [], forwards = [], onReport, onStart, onNote } = options;
  if (gdbPort === undefined) return work(options);
  const invite = (): void =>
    onNote?.(`The program waits for a debugger: gdb -ex 'target remote 127.0.0.1:${gdbPort}'`);
  return withGdbserver((mount) =>
    work({
      ...options,
      volumes: [...volumes, mount],
      forwards: [...forwards, { host: gdbPort, guest: GDBSERVER_PORT }],
      onReport(report) {
        if (report.event === "listen" && report.port === GDBSERVER_PORT) invite();
        onReport?.(report);
      },
      onStart(running) {
        // Linux does not report its listeners.
        if (target !== "unikernel") invite();
        onStart?.(running);
      },
    }),
  );
}

export function withDebugging<T>(options: RunImageOptions, work: Work<T>): Promise<T> {
  return withCore(options, (next) => withGdb(next, work));
}
