import { distance } from "fastest-levenshtein";

const letters = (word: string): string => word.toLowerCase().replace(/[-_ ]/g, "");

/** The candidate that `word` is most likely a slip for, if any is close. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const typed = letters(word);
  const ranked = candidates
    .map((candidate) => ({ candidate, edits: distance(typed, letters(candidate)) }))
    .sort((a, b) => a.edits - b.edits);
  const close = ranked.find(({ edits }) => edits <= Math.min(3, Math.ceil(typed.length / 3)));
  return (close ?? ranked.find(({ candidate }) => typed.length > 2 && letters(candidate).includes(typed)))?.candidate;
}

/** A sentence that offers the nearest candidate, or else all of them. */
export function suggest(word: string, candidates: readonly string[]): string {
  const match = nearest(word, candidates);
  return match ? `Did you mean ${match}?` : `Use one of: ${candidates.join(", ")}.`;
}
