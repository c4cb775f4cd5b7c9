/** @typedef {{kind: "same" | "removed" | "added" | "skipped", lines: string[]}} Run */

const linesAround = 3;
/** Past this many pairs of lines, all between the first and the last difference counts as replaced. */
const mostPairs = 4_000_000;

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
 * Keeps a longest common subsequence.
 * @type {(a: string[], b: string[], add: (kind: Run["kind"], line: string) => void) => void}
 */
function align(a, b, add) {
  let i = 0;
  let j = 0;
  if (a.length * b.length <= mostPairs) {
    const width = b.length + 1;
    const common = new Uint16Array((a.length + 1) * width); // of the lines from x and y on
    for (let x = a.length - 1; x >= 0; x--) {
      for (let y = b.length - 1; y >= 0; y--) {
        const at = x * width + y;
        common[at] = a[x] === b[y] ? common[at + width + 1] + 1 : Math.max(common[at + width], common[at + 1]);
      }
    }
    while (i < a.length && j < b.length) {
      if (a[i] === b[j]) {
        add("same", a[i++]);
        j++;
      } else if (common[(i + 1) * width + j] >= common[i * width + j + 1]) {
        add("removed", a[i++]);
      } else {
        add("added", b[j++]);
      }
    }
  }
  for (const line of a.slice(i)) add("removed", line);
  for (const line of b.slice(j)) add("added", line);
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
