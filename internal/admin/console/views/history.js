import { ask, Refusal } from "../api.js";
import { Data } from "../data.js";
import { compareLines } from "../diff.js";
import { address, badge, code, el, item, note, quiet, section, tabs } from "../dom.js";
import { counted, localTime, size, whole } from "../format.js";
import { literal, pathLink, pathOf, pathTools, sessionLink } from "../paths.js";

/**
 * @typedef {import("../dom.js").Content} Content
 * @typedef {import("../dom.js").Query} Query
 * @typedef {{time: string, zxid: string, operation: string, path: string, before: string,
 *   cause?: string, nodes?: number, session?: string, address?: string, identities?: string[]}} Change
 * @typedef {{fromZxid: string, throughZxid: string, since?: string}} Span
 * @typedef {{exists: boolean, data: ?string, stat: import("./tree.js").Stat, paths: string[]}} Side
 * @typedef {{before: Side, after: Side} | Refusal} Sides
 */

const changesOnPage = 100;

/** @type {Record<string, string>} */
const tones = { create: "good", setData: "plain", setAcl: "warning", delete: "bad", deleteall: "bad" };

/** @type {(change: Change) => string} */
const keyOf = ({ zxid, operation, path }) => `${zxid} ${operation} ${path}`;

/** @type {(before: Data, after: Data) => HTMLElement | false} */
function dataDifference(before, after) {
  const sides = [before, after].filter(({ bytes }) => bytes.length > 0);
  const forms = sides[0]?.forms.filter((form) => sides.every((side) => side.forms.includes(form))) ?? [];
  /** @type {(data: Data, form: import("../data.js").Form) => string} */
  const text = (data, form) => (data.bytes.length > 0 ? data.as(form) : "");
  // Indenting hides a change of JSON's own spaces, which the next form shows.
  const form = forms.find((one) => text(before, one) !== text(after, one));
  if (!form) return sides.length > 0 && note("The data stayed the same.");
  const runs = compareLines(text(before, form), text(after, form)).map(({ kind, lines }) => {
    if (kind === "skipped") return el("span", { class: "quiet" }, `⋯ ${counted(lines.length, "equal line")}`);
    if (kind === "unmatched") return el("span", { class: "quiet" }, "⋯ too different to compare by line, so equal lines may be marked below");
    const [tag, sign] = { same: ["span", " "], removed: ["del", "-"], added: ["ins", "+"] }[kind];
    return el(tag, {}, lines.map((line) => `${sign} ${line}`).join("\n"));
  });
  return el("pre", { class: `diff ${form}`, tabindex: "0" }, runs);
}

/** @type {(change: Change, sides: Sides) => Content[]} */
function alteration(change, sides) {
  if (sides instanceof Refusal) return [el("p", { class: "callout warning" }, `What it altered cannot be shown: ${sides.message}.`)];
  const { before, after } = sides;
  if (change.operation === "setAcl") {
    return [note(`The ACL went from version ${before.stat.aversion} to ${after.stat.aversion}. Past ACLs are shown to nobody.`)];
  }
  if (change.operation === "raiseCounter") return [note(`The child version went from ${before.stat.cversion} to ${after.stat.cversion}.`)];
  /** @type {(side: Side) => string} */
  const state = ({ exists, stat, data }) => (exists ? `version ${stat.version}, ${data === null ? "null" : size(stat.dataLength)}` : "no node");
  const [was, is] = [before, after].map((side) => new Data(side.exists ? side.data : null));
  const unlisted = (change.nodes ?? 0) - before.paths.length;
  return [
    note(`Before: ${state(before)}. After: ${state(after)}.`), dataDifference(was, is),
    before.paths.length > 0 && el("ul", { class: "names" }, before.paths.map((path) => item(path, el("del", {}, literal(path))))),
    unlisted > 0 && note(`And ${whole(unlisted)} more.`),
  ];
}

/** @type {(query: Query, change: Change, altered: Node | false) => HTMLElement} */
function changeEntry(query, change, altered) {
  const { time, zxid, operation, path, cause, nodes, session, identities = [] } = change;
  const toggle = address("history", { ...query, open: altered ? "" : keyOf(change) });
  return item(keyOf(change),
    el("div", { class: "what" }, badge(operation, tones[operation]), pathLink(path), nodes ? quiet(counted(nodes, "node")) : "", cause && quiet(`(${cause})`),
      el("a", { class: "toggle", href: toggle, "aria-expanded": String(Boolean(altered)) }, altered ? "Hide" : "What changed")),
    el("div", { class: "who" }, el("span", {}, localTime(time)), code(zxid),
      session && el("span", {}, "by ", sessionLink(session)), change.address && el("span", {}, "from ", code(change.address)), identities.map(literal)),
    altered);
}

/** @type {(reach: Span[]) => string} */
function describeReach(reach) {
  if (reach.length === 0) return "This server has no history yet.";
  const gaps = reach.slice(1).map((span, i) => ` It has a gap from ${reach[i].throughZxid} to ${span.fromZxid}.`);
  return `This server's history reaches back to ${reach[0].since ? localTime(reach[0].since) : "the empty tree"}.${gaps.join("")}`;
}

/** @type {(change: Change, signal: AbortSignal) => Promise<Sides>} */
const fetchSides = ({ path, before, zxid, operation }, signal) =>
  ask("change", { path, before, after: zxid, recursive: String(operation === "deleteall") }, signal).catch((error) => {
    if (error instanceof Refusal) return error;
    throw error;
  });

/** @type {import("../main.js").View} */
export const history = {
  tab: "tree",
  // Each answer reads the log, and a member works on one at a time.
  pace: { everyMs: 5000, rest: 20, patienceMs: 300_000 },
  tools: (query) => pathTools("history", pathOf(query)),
  async load(query, signal, kept) {
    const [path, recursive] = [pathOf(query), query.below === "true"];
    /** @type {{changes: Change[], omitted: number, reach: ?Span[]}} */
    const { changes, omitted, reach } = await ask("history", {
      path, recursive: String(recursive), limit: String(changesOnPage), ...(query.until ? { until: query.until } : {}),
    }, signal);
    const opened = changes.find((change) => keyOf(change) === query.open);
    // Comparing large data is slow, and the past does not change.
    if (opened) kept.altered ??= el("div", { class: "alteration" }, ...alteration(opened, await fetchSides(opened, signal)));
    /** @type {(options: Query) => string} */
    const listing = (options) => address("history", { path: query.path, below: query.below, ...options });
    // The largest recursive deletes come before the newest changes, however old they are.
    const oldestInRow = changes.at(-changesOnPage);
    return [section("changes", "Changes, newest first",
      tabs("Which nodes", [
        { text: "This node", href: listing({ below: "" }), current: !recursive },
        { text: "With its subtree", href: listing({ below: "true" }), current: recursive },
      ]),
      changes.length === 0 && note("No change that you may see is kept."),
      el("ol", { class: "changes" }, changes.toReversed().map((change) => changeEntry(query, change, change === opened && kept.altered.cloneNode(true)))),
      el("p", { class: "pages" },
        query.until && el("a", { id: "newest", href: listing({}) }, "← Newest"),
        omitted > 0 && oldestInRow && el("a", { id: "older", href: listing({ until: olderThan(oldestInRow, changes) }) }, `${whole(omitted)} older →`)),
      note(describeReach(reach ?? [])))];
  },
};

/**
 * The next page repeats the oldest transaction, which this one may show only in part, unless that is all that this one has.
 * @type {(oldest: Change, changes: Change[]) => string}
 */
const olderThan = (oldest, changes) => (oldest.zxid === changes.at(-1)?.zxid ? oldest.before : oldest.zxid);
