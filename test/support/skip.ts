/** `block` is `test` or `describe`. Unless `has`, it skips, and its title says what is lacking. */
export function given(has: boolean, lacking: string, block: typeof test | typeof describe) {
  return (title: string, body: () => any) =>
    has ? block(title, body) : block.skip(`${title} (lacks ${lacking})`, body);
}
