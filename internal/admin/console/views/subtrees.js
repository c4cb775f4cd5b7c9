import { ask } from "../api.js";
import { columns, missingMembers, note, section, table } from "../dom.js";
import { counted, size, whole } from "../format.js";
import { pathLink, pathOf, pathTools } from "../paths.js";

/** @typedef {{path: string, nodes: number, bytes: number, rate: number}} Subtree */

/** @type {import("../main.js").View} */
export const subtrees = {
  tab: "subtrees",
  // Each answer may walk the whole tree.
  pace: { everyMs: 2000, rest: 10, patienceMs: 120_000 },
  tools: (query) => pathTools("subtrees", pathOf(query)),
  async load(query, signal) {
    /** @type {{largest: Subtree[], unreadable: number, busiest: Subtree[], missing: import("../dom.js").Missing[]}} */
    const { largest, unreadable, busiest, missing } = await ask("subtrees", { path: pathOf(query) }, signal);
    /** @type {(path: string, ...figures: string[]) => import("../dom.js").Row} */
    const row = (path, ...figures) => ({ key: path, cells: [pathLink(path, "subtrees"), ...figures] });
    return [columns(
      section("largest", "Largest",
        table(["Subtree", "#Nodes", "#Size"], largest.map((s) => row(s.path, whole(s.nodes), size(s.bytes)))),
        unreadable > 0 && note(`Left out: ${counted(unreadable, "node")} that you may not read, with all that is below.`)),
      section("busiest", "Busiest", missingMembers(missing),
        table(["Subtree", "#Requests a second"], busiest.map((s) => row(s.path, whole(s.rate))), "No recent requests were sampled."),
        note("The whole ensemble, from a sample of the last 30 s. Only paths that you may read are counted.")))];
  },
};
