import { badge, byId, el, quiet, section, size, table, whole } from "./dom.js";

/**
 * @typedef {{count: number, sumMs: number}} Times
 * @typedef {{id: number, self: boolean, address: string, role: string, lacksVote: boolean, zxid: string, lag: ?number}} Member
 * @typedef {{began: number, tookMs: number, cause: string, leader: number, epoch: number}} Election
 * @typedef {{version: string, id: number, mode: string, waiting: string, zxid: string, uptimeMs: number,
 *   nodes: number, bytes: number, sessions: number, connections: number,
 *   reads: Times, writes: Times, members: Member[], elections: Election[]}} Status
 */

const pointsKept = 300;

/** A live chart of one figure for reads and for writes. */
class Chart {
  /** @param {string} id */
  constructor(id) {
    const box = byId(id);
    /** @type {(plot: unknown, value: ?number) => string} */
    const value = (_, n) => (n === null ? "–" : n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 }));
    const axis = { stroke: "#7d8795", grid: { stroke: "#7d879522" }, ticks: { show: false } };
    /** @type {(?number)[][]} */
    this.data = [[], [], []];
    this.plot = new uPlot({
      width: 300, height: 190,
      scales: {
        x: { range: (_, first, last) => [Math.min(first, last - 30), last] },
        y: { range: (_, __, most) => [0, 1.1 * most || 1] },
      },
      series: [{}, { label: "reads", stroke: "#2f7df0", width: 2, value }, { label: "writes", stroke: "#e07b12", width: 2, value }],
      axes: [{ ...axis, space: 90, values: "{HH}:{mm}:{ss}", size: 30 }, { ...axis, values: (plot, ticks) => ticks.map((n) => value(plot, n)) }],
    }, this.data, box);
    new ResizeObserver(() => this.plot.setSize({ width: box.clientWidth || 300, height: 190 })).observe(box);
  }

  /** @type {(reads: ?number, writes: ?number) => void} */
  add(reads, writes) {
    this.data = [Date.now() / 1000, reads, writes].map((point, i) => [...this.data[i], point].slice(-pointsKept));
    this.plot.setData(this.data);
  }
}

const throughput = new Chart("throughput");
const latency = new Chart("latency");
/** @type {?Status} */
let previous = null;

/** @type {(now: Status, before: Status) => void} */
function plot(now, before) {
  const seconds = (now.uptimeMs - before.uptimeMs) / 1000;
  if (seconds <= 0) return; // The server has restarted.
  const [reads, writes] = [[now.reads, before.reads], [now.writes, before.writes]].map(([a, b]) => ({
    rate: (a.count - b.count) / seconds,
    mean: a.count > b.count ? (a.sumMs - b.sumMs) / (a.count - b.count) : null,
  }));
  throughput.add(reads.rate, writes.rate);
  latency.add(reads.mean, writes.mean);
}

/** @type {(status: Status) => HTMLElement[]} */
function ensemble(status) {
  if (status.members.length === 0) return [];
  const members = status.members.map((m) => [
    m.self ? `${m.id} (this)` : m.id, m.lacksVote ? el("span", {}, badge(m.role), " no vote") : badge(m.role),
    m.zxid || "–", m.lag === null ? "–" : whole(m.lag), m.address,
  ]);
  const elections = status.elections.map((e) => [
    new Date(e.began).toLocaleString("sv"), e.cause,
    e.tookMs ? `${e.leader} in epoch ${e.epoch}, after ${whole(e.tookMs)} ms` : "under way",
  ]);
  const note = status.mode === "leader" ? "" : quiet("The leader's console has every member's zxid and lag.");
  return [
    section("Members", table(["Id", "Role", "Zxid", "Lag", "Address"], members), note),
    section("Recent elections", table(["When", "Cause", "Leader"], elections)),
  ];
}

/** @type {(ms: number) => string} */
function age(ms) {
  const [unit, length] = /** @type {[string, number][]} */ ([["d", 864e5], ["h", 36e5], ["min", 6e4]]).find(([, n]) => ms >= 2 * n) ?? ["s", 1e3];
  return `${Math.floor(ms / length)} ${unit}`;
}

/** @type {(status: Status) => void} */
export function showStatus(status) {
  if (previous) plot(status, previous);
  previous = status;
  Object.assign(byId("mode"), { className: `badge ${status.mode}`, textContent: status.mode, title: `version ${status.version}` });
  const figures = {
    Zxid: status.zxid, Nodes: whole(status.nodes), Data: size(status.bytes),
    Sessions: whole(status.sessions), Connections: whole(status.connections), Uptime: age(status.uptimeMs),
  };
  byId("figures").replaceChildren(...Object.entries(figures).map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value))));
  byId("ensemble").replaceChildren(...ensemble(status));
}
