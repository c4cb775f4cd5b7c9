import { el, nodes, quiet } from "./dom.js";
import { compact } from "./format.js";
import { patch } from "./patch.js";

/** @type {any} */
const uPlot = Reflect.get(window, "uPlot");

const pointsKept = 300;
const height = 150;
const lines = [{ label: "reads", stroke: "#2f7df0", width: 2 }, { label: "writes", stroke: "#e07b12", width: 2 }];

/** A live chart of one figure for reads and for writes. A null point is a gap. */
export class Chart {
  /** @type {[number[], (?number)[], (?number)[]]} Seconds since 1970, reads and writes. */
  data = [[], [], []];

  /** @param {HTMLElement} card */
  constructor(card) {
    const [box, legend] = [".chart", ".legend"].map((selector) => /** @type {HTMLElement} */ (card.querySelector(selector)));
    const axis = { stroke: "#7d8795", font: "11px system-ui, sans-serif", grid: { stroke: "#7d879522", width: 1 }, ticks: { show: false } };
    /** @type {(range: (least: number, most: number) => number[]) => object} */
    const scale = (range) => ({ range: (/** @type {unknown} */ _, /** @type {number} */ least, /** @type {number} */ most) => range(least, most) });
    /** @type {(plot: unknown, ticks: number[]) => string[]} */
    const values = (_, ticks) => ticks.map(compact);
    this.legend = legend;
    this.plot = new uPlot({
      width: 300, height, legend: { show: false }, cursor: { y: false, drag: { x: false } },
      scales: { x: scale((first, last) => [Math.min(first, last - 30), last]), y: scale((_, most) => [0, 1.1 * most || 1]) },
      series: [{}, ...lines.map((line) => ({ ...line, points: { size: 3 } }))],
      axes: [{ ...axis, space: 90, values: "{HH}:{mm}:{ss}", size: 26 }, { ...axis, values, size: 46 }],
      hooks: { setCursor: [(/** @type {any} */ plot) => this.#showFigures(plot.cursor.idx)] },
    }, this.data, box);
    new ResizeObserver(() => this.plot.setSize({ width: box.clientWidth || 300, height })).observe(box);
  }

  /** @type {(reads: ?number, writes: ?number) => void} */
  add(reads, writes) {
    [Date.now() / 1000, reads, writes].forEach((point, i) => {
      const series = /** @type {(?number)[]} */ (this.data[i]);
      if (series.push(point) > pointsKept) series.shift();
    });
    this.plot.setData(this.data);
    this.#showFigures(this.plot.cursor.idx);
  }

  /** @param {?number} hovered */
  #showFigures(hovered) {
    const at = hovered ?? this.data[0].length - 1;
    const figures = lines.map(({ label }, i) => {
      const value = this.data[i + 1][at];
      return el("span", { class: label }, `${label} `, el("b", {}, typeof value === "number" ? compact(value) : "–"));
    });
    const when = typeof hovered === "number" && quiet(new Date(this.data[0][at] * 1000).toLocaleTimeString("sv"));
    patch(this.legend, nodes([when, figures]));
  }
}
