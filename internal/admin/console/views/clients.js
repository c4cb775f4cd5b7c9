import { ask } from "../api.js";
import { badge, code, columns, link, missingMembers, note, quiet, section, table } from "../dom.js";
import { localTime, size, whole } from "../format.js";
import { literal, pathLink, sessionLink } from "../paths.js";

/**
 * @typedef {import("../dom.js").Piece} Piece
 * @typedef {{requests: number, reads: number, writes: number, bytesIn: number, bytesOut: number}} Load
 * @typedef {Load & {name: string, address?: string, member?: number, hidden?: boolean}} LoadRow
 * @typedef {{kind: string, target: string, terms: string, since: number, hits: number, covers: string[]}} Rule
 * @typedef {{addresses: LoadRow[], sessions: LoadRow[], identities: LoadRow[], operations: LoadRow[], subtrees: LoadRow[],
 *   restricted: boolean, missing: import("../dom.js").Missing[]}} Top
 */

/** @type {(rules: Rule[]) => HTMLElement} */
const rulesTable = (rules) => table(["Rule", "Target", "Terms", "#Hits", "Since"], rules.map(({ kind, target, terms, hits, since }) => ({
  key: `${kind} ${target}`,
  cells: [badge(kind, kind === "ban" ? "bad" : "warning"), kind === "drain" ? `Server ${target}` : literal(target), terms, whole(hits), localTime(since)],
})), "No limit, ban or drain is in force.");

/** @type {import("../main.js").View} */
export const clients = {
  tab: "clients",
  pace: { everyMs: 2000 },
  async load(_, signal) {
    /** @type {{top: Top, rules: Rule[]}} */
    const { top, rules } = await ask("clients", {}, signal);
    /** @type {(id: string, title: string, heading: string, rows: LoadRow[], name: (row: LoadRow) => [Piece, Piece?]) => HTMLElement} */
    const card = (id, title, heading, rows, name) => section(id, title,
      table([heading, "#Requests/s", "#Reads/s", "#Writes/s", "#Bytes/s"], rows.map((row) => ({
        key: `${row.name} ${row.hidden}`,
        cells: [
          name(row).toSpliced(1, 0, rules.some(({ covers }) => covers.includes(row.address ?? row.name)) && badge("limited", "warning")),
          whole(row.requests), whole(row.reads), whole(row.writes), size(row.bytesIn + row.bytesOut),
        ],
      })), "None in the last second."));
    return [
      missingMembers(top.missing),
      section("rules", "Rules",
        top.restricted ? note("Only an operator sees rules and identities. Sign in as a superuser, or as a user with every permission on a / that is not open to all.") : rulesTable(rules)),
      columns(
        card("top-addresses", "Top addresses", "Address", top.addresses, ({ name }) => [link("sessions", { find: name }, code(name))]),
        card("top-sessions", "Top sessions", "Session", top.sessions, ({ name, address, member }) => [sessionLink(name), quiet(`${address ?? ""} on server ${member}`)]),
        !top.restricted && card("top-identities", "Top identities", "Identity", top.identities, ({ name }) => [literal(name)]),
        card("top-subtrees", "Top subtrees", "Subtree", top.subtrees, ({ name, hidden }) => [pathLink(name), hidden && quiet("nodes below it that you may not read")]),
        card("top-operations", "Top operations", "Operation", top.operations, ({ name }) => [name])),
      note("The whole ensemble, over one second. A small figure beside a flood is rough."),
    ];
  },
};
