import { Refusal } from "./api.js";

/**
 * @typedef {object} Pace
 * @property {number} everyMs
 * @property {number} [rest] How many times as long as an answer took the server is then left alone.
 * @property {number} [patienceMs]
 * @property {boolean} [whileHidden]
 */

const retryMs = 1000;
const longestRestMs = 60_000;

/**
 * Asks one question again and again, and knows how old its last answer is.
 * @template T
 */
export class Feed {
  /** When the last answer or refusal came, or 0. */
  answeredAt = 0;
  /** When its question was asked, or 0. A slow answer is already that old when it comes. */
  askedAt = 0;
  /** Why the last attempt had neither. */
  trouble = "";
  #attempt = new AbortController();
  #timer = 0;

  /**
   * @param {Pace} pace
   * @param {(signal: AbortSignal) => Promise<T>} load
   * @param {(result: T) => void} show
   * @param {(refusal: Refusal) => void} [refuse] Without it, a refusal is trouble.
   */
  constructor(pace, load, show, refuse) {
    this.pace = pace;
    this.load = load;
    this.show = show;
    this.refuse = refuse;
  }

  /** @returns {void} */
  stop() {
    this.#attempt.abort();
    clearTimeout(this.#timer);
  }

  /**
   * Asks now, in place of any question that is under way.
   * @returns {Promise<void>}
   */
  async renew() {
    this.stop();
    const { signal } = (this.#attempt = new AbortController());
    const { everyMs, rest = 0, patienceMs = 30_000, whileHidden } = this.pace;
    const began = Date.now();
    if (whileHidden || !document.hidden) {
      await this.load(AbortSignal.any([signal, AbortSignal.timeout(patienceMs)])).then(
        (result) => signal.aborted || this.#take(began, () => this.show(result)),
        (error) => signal.aborted || this.#fail(began, error));
    }
    if (signal.aborted) return;
    const took = Date.now() - began;
    const pause = this.trouble ? retryMs - took : Math.max(everyMs - took, Math.min(rest * took, longestRestMs));
    this.#timer = setTimeout(() => this.renew(), pause);
  }

  /**
   * @param {number} askedAt
   * @param {() => void} present
   */
  #take(askedAt, present) {
    present();
    this.askedAt = askedAt;
    this.answeredAt = Date.now();
    this.trouble = "";
  }

  /**
   * @param {number} askedAt
   * @param {Error} error
   */
  #fail(askedAt, error) {
    const { refuse } = this;
    if (refuse && error instanceof Refusal) this.#take(askedAt, () => refuse(error));
    else this.trouble = error.message;
  }
}
