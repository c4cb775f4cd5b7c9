/** @typedef {{kind: "same" | "removed" | "added" | "skipped" | "unmatched", lines: string[]}} Run */

const linesAround = 3;
/** Enough for some 3,000 altered lines. Past it, all from the first difference to the last follows an "unmatched", as replaced. */
const mostSteps = 5_000_000;

/**
 * Compares two texts by line. Long runs of equal lines are marked as skipped.
 * @type {(before: string, after: string) => Run[]}
 */
export function compareLines(before, after) {
  const [a, b] = [before, after].map((text) => (text ? text.split("\n") : []));
  const shorter = Math.min(a.length, b.length);
  let head = 0;
  let tail = 0;
  while (head < shorter && a[head] === b[head]) head++;
  while (head + tail < shorter && a.at(-1 - tail) === b.at(-1 - tail)) tail++;

  /** @type {Run[]} */
  const runs = [];
  /** @type {(kind: Run["kind"], line: string) => void} */
  const add = (kind, line) => {
    if (runs.at(-1)?.kind !== kind) runs.push({ kind, lines: [] });
    runs[runs.length - 1].lines.push(line);
  };
  for (const line of a.slice(0, head)) add("same", line);
  align(a.slice(head, a.length - tail), b.slice(head, b.length - tail), add);
  for (const line of a.slice(a.length - tail)) add("same", line);
  return runs.flatMap(fold);
}

/**
 * Myers's search for the fewest edits. Entry [edits][added] is the most lines of a that so many edits account for,
 * if so many of them add a line. The last entry reaches the end of both texts. It gives up on texts that differ too much.
 * @type {(a: string[], b: string[]) => number[][] | undefined}
 */
function searchEdits(a, b) {
  /** @type {number[][]} */
  const reaches = [];
  for (let edits = 0, steps = 0; steps < mostSteps; edits++) {
    const earlier = reaches.at(-1) ?? [-1];
    /** @type {number[]} */
    const reach = (reaches[edits] = []);
    for (let added = 0; added <= edits && steps++ < mostSteps; added++) {
      let x = endsByAdding(earlier, added) ? earlier[added - 1] : earlier[added] + 1;
      let y = x - edits + 2 * added;
      for (; x < a.length && y < b.length && a[x] === b[y]; x++, y++) steps++;
      reach.push(x);
      if (x >= a.length && y >= b.length) return reaches;
    }
  }
  return undefined;
}

/** @type {(earlier: number[], added: number) => boolean} */
const endsByAdding = (earlier, added) => added === earlier.length || added > 0 && earlier[added - 1] > earlier[added];

/** @type {(a: string[], b: string[], add: (kind: Run["kind"], line: string) => void) => void} */
function align(a, b, add) {
  const hasBoth = a.length > 0 && b.length > 0;
  const reaches = hasBoth && searchEdits(a, b);
  if (!reaches) {
    if (hasBoth) add("unmatched", "");
    for (const line of a) add("removed", line);
    for (const line of b) add("added", line);
    return;
  }
  /** @type {[Run["kind"], string][]} */
  const backwards = [];
  let [x, y, added] = [a.length, b.length, reaches[reaches.length - 1].length - 1];
  for (const earlier of reaches.slice(0, -1).reverse()) {
    const adds = endsByAdding(earlier, added);
    for (const from = adds ? earlier[--added] : earlier[added] + 1; x > from; y--) backwards.push(["same", a[--x]]);
    backwards.push(adds ? ["added", b[--y]] : ["removed", a[--x]]);
  }
  for (const line of a.slice(0, x)) add("same", line);
  for (const [kind, line] of backwards.reverse()) add(kind, line);
}

/** @type {(run: Run) => Run[]} */
function fold({ kind, lines }) {
  if (kind !== "same" || lines.length <= 3 * linesAround) return [{ kind, lines }];
  return [
    { kind, lines: lines.slice(0, linesAround) },
    { kind: "skipped", lines: lines.slice(linesAround, -linesAround) },
    { kind, lines: lines.slice(-linesAround) },
  ];
}
