/**
 * `unikiln completion`. The shell's script knows no command: at each Tab it hands the line to `completion --line`, which
 * answers from the commands' own declarations. So an installed script never goes out of date.
 */
import { readdirSync } from "node:fs";
import { Argument, Command, Option } from "commander";
import { ALL_SETTINGS } from "../core/settings/index.ts";
import { flagsOf, optionsOf } from "../core/settings/setting.ts";
import { catalogDir, machineCatalogDir } from "../host/paths.ts";

// Each line of an answer is a word, a tab and its description. The first line says whether files are offered too.
const SCRIPTS = {
  bash: `_unikiln() {
  local line=\${COMP_LINE:0:COMP_POINT} files word
  COMPREPLY=()
  {
    read -r files
    # Bash also ends a word at ":" and "=", and replaces only what follows those.
    local whole=\${line##*[[:space:]]}
    local kept=\${whole%"$2"}
    while IFS=$'\\t' read -r word _; do COMPREPLY+=("\${word#"$kept"}"); done
  } < <("\${1/#\\~/$HOME}" completion --line "$line" 2>/dev/null)
  if [[ $files == files ]]; then
    compopt -o filenames -o default
    ((\${#COMPREPLY[@]} == 0)) || mapfile -t -O "\${#COMPREPLY[@]}" COMPREPLY < <(compgen -f -- "$2")
  fi
}
complete -F _unikiln unikiln
`,
  zsh: `#compdef unikiln
_unikiln() {
  local -a answer offers
  local offer result=1
  answer=("\${(@f)$(\${(Q)~words[1]} completion --line "\${(j: :)words[1,CURRENT-1]} $PREFIX" 2>/dev/null)}")
  for offer in "\${(@)answer[2,-1]}"; do offers+=("\${\${\${offer//:/\\\\:}/$'\\t'/:}%:}"); done
  _describe unikiln offers && result=0
  if [[ $answer[1] == files ]]; then
    compset -P 1 '--*='
    _files && result=0
  fi
  return result
}
if [[ $funcstack[1] == _unikiln ]]; then _unikiln "$@"; else compdef _unikiln unikiln; fi
`,
};

interface Answer {
  words: [word: string, description?: string][];
  files?: boolean;
}

/** Adds the named command, or all of them if there is none of that name. */
type AddCommands = (program: Command, name: string | undefined) => Promise<void>;

function namesIn(folder: string): string[] {
  try {
    return readdirSync(folder).filter((name) => !name.startsWith("."));
  } catch {
    return [];
  }
}

const plain = (words: readonly string[]): Answer["words"] => words.map((word) => [word]);

/** What an argument or a flag's value may be, by the name that its help gives it. */
async function valuesOf(placeholder: string): Promise<Answer> {
  if (placeholder === "input") {
    const entries = [catalogDir, machineCatalogDir].flatMap(namesIn);
    return { words: plain(entries.map((name) => `catalog:${name}`)), files: true };
  }
  if (placeholder === "volume") {
    const { listVolumes } = await import("../runner/volumes/manage.ts");
    return { words: plain((await listVolumes()).map(({ name }) => name)), files: true };
  }
  return {
    words: [],
    files: /image|file|path|folder|dir|source|destination|arg|program|page/.test(placeholder),
  };
}

function valuesOfFlag(flag: Option): Promise<Answer> | Answer {
  const setting = Object.values(ALL_SETTINGS).find((it) => flagsOf(it).includes(flag.flags));
  const choices = flag.argChoices ?? (setting ? optionsOf(setting) : []);
  if (choices.length > 0) return { words: plain(choices) };
  return valuesOf(/[<[](.*)[>\]]$/.exec(flag.flags)?.[1] ?? "");
}

/** The words of a line that may end inside quotes. The last is the one being typed. */
function wordsOf(line: string): string[] {
  const words = line.match(/(?:\\.?|"[^"]*"?|'[^']*'?|[^\s\\"'])+/gs) ?? [];
  return words.length > 0 && line.endsWith(words.at(-1) ?? "") ? words : [...words, ""];
}

async function answerFor(program: Command, before: string[], typed: string): Promise<Answer> {
  let command = program;
  let position = 0;
  let awaiting: Option | undefined;
  const help = program.createHelp();
  const flagCalled = (word: string): Option | undefined =>
    command.options.find(({ long, short }) => word === long || word === short);
  for (const word of before) {
    if (word === "--") return { words: [], files: true };
    const inner = command.commands.find((it) => it.name() === word || it.aliases().includes(word));
    if (awaiting) awaiting = undefined;
    else if (word.startsWith("-")) awaiting = flagCalled(word)?.required ? flagCalled(word) : undefined;
    else if (inner && position === 0) command = inner;
    else if (word !== "help" || command.commands.length === 0) position++;
  }
  if (awaiting) return valuesOfFlag(awaiting);
  const joined = typed.includes("=") && flagCalled(typed.replace(/=.*/s, ""));
  if (joined) {
    const { words, files } = await valuesOfFlag(joined);
    return { words: words.map(([word]) => [`${joined.long}=${word}`]), files };
  }
  if (typed.startsWith("-"))
    return { words: help.visibleOptions(command).map((it) => [it.long ?? `${it.short}`, it.description]) };
  if (command.commands.length > 0 && position === 0)
    return { words: help.visibleCommands(command).map((it) => [it.name(), it.description()]) };
  const declared = command.registeredArguments;
  const argument = declared[position] ?? declared.find(({ variadic }) => variadic);
  if (!argument) return { words: [] };
  if (argument.argChoices) return { words: plain(argument.argChoices) };
  if (!argument.description.includes("`ps")) return valuesOf(argument.name());
  return { words: plain((await import("../runner/named/store.ts")).guestNames()) };
}

async function answer(line: string, addCommands: AddCommands): Promise<void> {
  const [, ...before] = wordsOf(line);
  const typed = before.pop() ?? "";
  const program = new Command("unikiln").version("");
  await addCommands(program, before[0]);
  const { words, files } = await answerFor(program, before, typed);
  const offers = words.filter(([word]) => word.startsWith(typed) && !/\p{Cc}/u.test(word));
  const lines = offers.map(([word, description = ""]) => `${word}\t${description.replace(/\s+/g, " ")}\n`);
  process.stdout.write(`${files ? "files" : "words"}\n${lines.join("")}`);
}

export function commandOf(addCommands: AddCommands): { register(program: Command): void } {
  function register(program: Command): void {
    const command = program
      .command("completion")
      .description("print the script that completes this command in bash or zsh")
      .addArgument(new Argument("[shell]", "which shell").choices(Object.keys(SCRIPTS)))
      .addOption(new Option("--line <text>").hideHelp())
      .action(async (shell: keyof typeof SCRIPTS | undefined, { line }: { line?: string }) => {
        if (line !== undefined) await answer(line, addCommands);
        else if (shell) process.stdout.write(SCRIPTS[shell]);
        else command.error("error: name the shell, bash or zsh, as in `source <(unikiln completion bash)`.");
      });
  }
  return { register };
}
