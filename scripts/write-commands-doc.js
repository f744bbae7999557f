// The text of docs/commands.md, from the commands' own definitions.
import { program } from "../dist/cli/program.js";

const INTRODUCTION = `# Commands

Results go to standard output, and progress and warnings to standard error. Exit status 0 is success, 2 a wrong call,
config or input, and 1 anything else. \`--a_b\` and \`--a-b\` are one flag. \`recloom COMMAND --help\` prints what is below.

\`npm run generate\` writes this page from the commands.
`;

/** Markdown would take \`<n>\` for a tag, and \`|\` for the end of a cell. */
const plain = (text) => text.replace(/[<|*]/g, "\\$&");

function section(command) {
  const help = command.createHelp();
  const row = (term, meaning) => `| \`${term.replaceAll("|", "\\|")}\` | ${plain(meaning)} |`;
  const rows = [
    ...help.visibleArguments(command).map((one) => row(one.name(), help.argumentDescription(one))),
    ...command.options.filter((one) => !one.hidden).map((one) => row(one.flags, help.optionDescription(one))),
  ];
  const summary = command.description().replace(/^./, (first) => first.toUpperCase());
  return [
    `## ${command.name()}\n`,
    `${plain(summary)}.\n`,
    `\`\`\`\n${help.commandUsage(command)}\n\`\`\`\n`,
    `| Takes | Meaning |\n| --- | --- |\n${rows.join("\n")}\n`,
  ].join("\n");
}

export function commandsDoc() {
  const contents = program.commands.map((command) => `[${command.name()}](#${command.name()})`).join(" · ");
  return [INTRODUCTION, `${contents}\n`, ...program.commands.map(section)].join("\n");
}
