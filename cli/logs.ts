/** `unikiln logs`: a named guest's two outputs, byte for byte, each on this command's own. */
import { type Command, InvalidArgumentError } from "commander";
import { type LogEntry, lastLines, readLog, type StreamName } from "../runner/named/log.ts";
import { NamedGuest } from "../runner/named/store.ts";

interface Options {
  follow?: true;
  tail?: number;
  timestamps?: true;
}

function parseTail(text: string): number {
  if (text !== "all" && !/^\d+$/.test(text))
    throw new InvalidArgumentError("It must be a number of lines, or all.");
  return text === "all" ? Infinity : Number(text);
}

/** Resolves to false if nobody reads that output any more. */
function write(stream: StreamName, bytes: string): Promise<boolean> {
  return new Promise((resolve) => process[stream].write(bytes, "latin1", (error) => resolve(!error)));
}

async function logs(name: string, { follow, tail = Infinity, timestamps }: Options): Promise<void> {
  const isMidLine = { stdout: false, stderr: false };
  const textOf = ({ time, stream, bytes }: LogEntry): string => {
    const prefix = timestamps && !isMidLine[stream] ? `${time} ` : "";
    isMidLine[stream] = !bytes.endsWith("\n");
    return prefix + bytes;
  };
  process.stderr.on("error", () => {});
  let count = tail;
  for await (const batch of readLog(NamedGuest.open(name), follow ?? false)) {
    const entries = lastLines(batch, count);
    count = Infinity;
    // Neighbours on the same output leave in one write.
    let text = "";
    for (const [index, entry] of entries.entries()) {
      text += textOf(entry);
      if (entries[index + 1]?.stream === entry.stream) continue;
      if (!(await write(entry.stream, text))) return;
      text = "";
    }
  }
}

export function register(program: Command): void {
  program
    .command("logs")
    .description("print a named guest's output")
    .argument("<name>", "a guest, as `ps` lists it")
    .option("-f, --follow", "go on printing until it stops")
    .option("-n, --tail <lines>", "start with only that many of its last lines", parseTail)
    .option("-t, --timestamps", "put the time before each line")
    .action(logs);
}
