import { ask } from "../api.js";
import { Chart } from "../chart.js";
import { badge, byId, code, el, facts, nodes, quiet, roleBadge, section, table } from "../dom.js";
import { duration, localTime, size, whole } from "../format.js";
import { silenceMs } from "../notices.js";
import { patch } from "../patch.js";
import { migrationCard } from "./migration.js";

/**
 * @typedef {{count: number, sumMs: number}} Times
 * @typedef {{id: number, self: boolean, address: string, role: string, lacksVote: boolean, zxid: string, lag: ?number,
 *   sessions?: number, drained?: boolean, console?: string, silence?: string}} Member
 * @typedef {{began: number, tookMs: number, cause: string, leader: number, epoch: number}} Election
 * @typedef {{version: string, id: number, mode: string, waiting: string, zxid: string, uptimeMs: number,
 *   nodes: number, bytes: number, sessions: number, connections: number, reads: Times, writes: Times,
 *   members: Member[], elections: Election[], migration: ?import("./migration.js").Migration}} Status
 */

export const throughput = new Chart(byId("throughput"));
const latency = new Chart(byId("latency"));

/** @returns {void} */
function plotGap() {
  for (const chart of [throughput, latency]) chart.add(null, null);
}

/** @type {(now: Status, before: Status) => void} */
function plot(now, before) {
  const ms = now.uptimeMs - before.uptimeMs;
  const wasReset = ms <= 0 || now.reads.count < before.reads.count || now.writes.count < before.writes.count;
  // A mean over a silence would show traffic at a time when there may have been none.
  if (wasReset || ms > silenceMs) return plotGap();
  const [reads, writes] = [[now.reads, before.reads], [now.writes, before.writes]].map(([a, b]) => ({
    rate: (1000 * (a.count - b.count)) / ms,
    mean: a.count > b.count ? (a.sumMs - b.sumMs) / (a.count - b.count) : null,
  }));
  throughput.add(reads.rate, writes.rate);
  latency.add(reads.mean, writes.mean);
}

/**
 * Keeps the charts' time running.
 * @returns {void}
 */
export function showSilence() {
  const [times, reads] = throughput.data;
  if (reads.at(-1) !== null || Date.now() / 1000 - times[times.length - 1] >= 1) plotGap();
}

/** @type {(status: Status, previous: ?Status) => void} */
export function showStatus(status, previous) {
  if (previous) plot(status, previous);
  patch(byId("summary"), nodes([status.migration && migrationCard(status.migration), facts({
    Zxid: status.zxid, Nodes: whole(status.nodes), Data: size(status.bytes), Sessions: whole(status.sessions),
    "Connections here": whole(status.connections), Uptime: duration(status.uptimeMs),
  }, "figures")]));
  const elections = status.elections.map((e) => ({
    key: String(e.began),
    cells: [localTime(e.began), e.cause, e.tookMs ? `${e.leader} in epoch ${e.epoch}, after ${whole(e.tookMs)} ms` : "under way"],
  }));
  patch(byId("elections"), nodes([
    status.members.length > 0 && section("recent-elections", "Recent elections", table(["When", "Cause", "Leader"], elections)),
    el("p", { class: "note" }, `Zabra ${status.version}`),
  ]));
}

/** @type {(member: Member) => import("../dom.js").Row} */
function memberRow(m) {
  const name = `Server ${m.id}`;
  return {
    key: String(m.id),
    cells: [
      m.self ? [name, quiet(" (this)")] : m.console ? el("a", { href: m.console }, name) : name,
      [roleBadge(m.role), m.lacksVote && badge("no vote", "warning"), m.drained && badge("drained", "warning"), m.silence && quiet(m.silence)],
      m.zxid ? code(m.zxid) : "–", m.lag === null ? "–" : whole(m.lag), m.sessions === undefined ? "–" : whole(m.sessions), code(m.address),
    ],
  };
}

/** @type {import("../main.js").View} */
export const overview = {
  tab: "overview",
  pace: { everyMs: 1000, patienceMs: 5000 },
  async load(_, signal) {
    /** @type {Member[]} */
    const members = await ask("members", {}, signal);
    return [members.length > 0 && section("members", "Members", table(["Member", "Role", "Zxid", "#Lag", "#Sessions", "Peer address"], members.map(memberRow)))];
  },
};
