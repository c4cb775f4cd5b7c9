import { ask, Refusal } from "../api.js";
import { Data } from "../data.js";
import { address, code, columns, el, facts, item, link, note, quiet, searchBox, section, table, tabs } from "../dom.js";
import { localTime, size, whole } from "../format.js";
import { childPath, literal, pathOf, pathTools, sessionLink } from "../paths.js";

/**
 * @typedef {import("../dom.js").Query} Query
 * @typedef {{czxid: string, mzxid: string, pzxid: string, ctime: number, mtime: number, version: number, cversion: number,
 *   aversion: number, ephemeralOwner: string, dataLength: number, numChildren: number}} Stat
 * @typedef {{children: string[], owners: string[], next: string, stat: Stat, acl: {scheme: string, id: string, perms: string}[]}} TreeNode
 */

const formNames = { json: "JSON", text: "Text", hex: "Hex" };

/** The address of the one node's bytes that the browser holds for a download. */
let download = "";

/** @type {(query: Query, node: TreeNode) => HTMLElement} */
function childrenCard(query, { children, owners, next, stat }) {
  const { path, prefix = "", from } = query;
  const rows = children.map((name, i) =>
    item(name, link("tree", { path: childPath(path, name) }, literal(name)), owners[i] && quiet("owner ", sessionLink(owners[i]))));
  return section("children", `Children: ${whole(stat.numChildren)}`,
    (stat.numChildren > 0 || prefix) && searchBox(address("tree", { path }), { name: "prefix", value: prefix, label: "Name, or its beginning" }, "Find"),
    rows.length > 0 && el("ul", { class: "names" }, rows),
    rows.length === 0 && (prefix ? note("Not found: no child's name begins with ", literal(prefix), ".") : note(from ? "No more." : "None.")),
    el("p", { class: "pages" },
      from && el("a", { id: "first", href: address("tree", { ...query, from: "" }) }, "← First page"),
      next && el("a", { id: "next", href: address("tree", { ...query, from: next }) }, "Next page →")));
}

/** @type {(query: Query, data: Data) => HTMLElement} */
function dataCard(query, data) {
  if (data.bytes.length === 0) return section("content", "Data", note(data.isNull ? "Null." : "Empty."));
  const shown = data.forms.find((form) => form === query.form) ?? data.forms[0];
  return section("content", `Data: ${size(data.bytes.length)}`,
    el("div", { class: "toolbar" },
      tabs("Form of the data", data.forms.map((form) => ({ text: formNames[form], href: address("tree", { ...query, form }), current: form === shown }))),
      el("a", { id: "download", href: download, download: `${query.path.split("/").at(-1) || "root"}.bin` }, "Download")),
    el("pre", { id: "data", class: shown, tabindex: "0" }, data.as(shown)));
}

/** @type {(stat: Stat) => HTMLElement} */
function statCard(stat) {
  const owner = stat.ephemeralOwner;
  return section("stat", "Stat", facts({
    ephemeralOwner: BigInt(owner) === 0n ? quiet("none") : sessionLink(owner), dataLength: whole(stat.dataLength),
    ctime: localTime(stat.ctime), czxid: code(stat.czxid), mtime: localTime(stat.mtime), mzxid: code(stat.mzxid),
    version: stat.version, pzxid: code(stat.pzxid), cversion: stat.cversion, aversion: stat.aversion,
  }));
}

/** @type {(path: string, signal: AbortSignal) => Promise<{mzxid: string, data: Data}>} */
async function fetchData(path, signal) {
  const answer = await ask("data", { path }, signal);
  const data = new Data(answer.data);
  URL.revokeObjectURL(download);
  download = URL.createObjectURL(new Blob([data.bytes], { type: "application/octet-stream" }));
  return { mzxid: answer.mzxid, data };
}

/** @type {import("../main.js").View} */
export const tree = {
  tab: "tree",
  pace: { everyMs: 2000, rest: 2 },
  tools: (query) => pathTools("tree", pathOf(query)),
  async load(wanted, signal, kept) {
    /** @type {Query} */
    const query = { ...wanted, path: pathOf(wanted) };
    const { path, prefix = "", from = "" } = query;
    try {
      /** @type {TreeNode} */
      const node = await ask("node", { path, prefix, from, preview: "false" }, signal);
      if (kept.mzxid !== node.stat.mzxid) Object.assign(kept, await fetchData(path, signal));
      const acl = node.acl.map(({ scheme, id, perms }) => ({ key: `${scheme}:${id}`, cells: [scheme, literal(id), perms] }));
      return [columns(childrenCard(query, node),
        el("div", {}, dataCard(query, kept.data), statCard(node.stat), section("acl", "ACL", table(["Scheme", "Id", "Permissions"], acl))))];
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 404)) throw error;
      return [el("p", { class: "callout warning" }, "Not found: there is no node ", literal(path), ". ", link("history", { path }, "See whether there was one."))];
    }
  },
};
