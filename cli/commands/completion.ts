import { projectRoot } from "../../adapters/system/project";
import { stackNames } from "../../adapters/stack/topology-file";
import { candidatesFor } from "../candidates";
import type { CommandRunner } from "../command";
import { oneOf } from "../options";

// Each script only hands the typed words back to this command, and falls back on file names.
const SCRIPTS = {
  bash: `_nestor() {
  local IFS=$'\\n'
  COMPREPLY=($("\${1/#\\~/$HOME}" completion bash "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _nestor nestor`,
  zsh: `#compdef nestor
_nestor() {
  local -a found=(\${(f)"$(\${~words[1]} completion zsh "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  _describe nestor found || _files
}
if [[ $funcstack[1] == _nestor ]]; then _nestor; else compdef _nestor nestor; fi`,
  fish: `function __nestor
  set -l words (commandline -opc)
  set -l current (commandline -ct)
  $words[1] completion fish $words[2..] "$current" 2>/dev/null | string match -r '.+'; or __fish_complete_path "$current"
end
complete -c nestor -f -a '(__nestor)'`,
};

const HELP_SEPARATORS = { bash: undefined, zsh: ":", fish: "\t" };

export const run: CommandRunner = async ({ args: [name = "", ...words] }) => {
  const shell = oneOf("shell", name, ["bash", "zsh", "fish"]);
  if (words.length === 0) return console.log(SCRIPTS[shell]);
  const separator = HELP_SEPARATORS[shell];
  for (const { word, help } of candidatesFor(words, stackNames(projectRoot()))) {
    console.log(separator && help ? word + separator + help : word);
  }
};
