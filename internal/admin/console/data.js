// This file turns a node's bytes into text.

/** @typedef {"json" | "text" | "hex"} Form */

/** Deeper JSON would be mostly indentation. */
const deepestIndent = 32;
/** Indenting can make JSON 33 times as long, and the page would stall on laying it out. */
const mostIndentation = 4 << 20;
const controls = /[^\P{Cc}\t\n\r]/u;
const jsonTokens = /"[^"\\]*(?:\\.[^"\\]*)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s{}[\],:"]+/g;

/** A node's data, in the forms that suit it. */
export class Data {
  /** @type {Partial<Record<Form, string>>} */
  #texts = {};

  /** @param {?string} base64 */
  constructor(base64) {
    const binary = atob(base64 ?? "");
    this.isNull = base64 === null;
    this.bytes = new Uint8Array(binary.length).map((_, i) => binary.charCodeAt(i));
    const text = (this.#texts.text = asText(this.bytes));
    const json = (this.#texts.json = text && asIndentedJSON(text));
    /** @type {Form[]} The best is first. */
    this.forms = text === undefined ? ["hex"] : json ? ["json", "text", "hex"] : ["text", "hex"];
  }

  /**
   * @param {Form} form One of this.forms.
   * @returns {string}
   */
  as(form) {
    return (this.#texts[form] ??= asHex(this.bytes));
  }
}

/** @type {(bytes: Uint8Array) => string | undefined} */
function asText(bytes) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
    return controls.test(text) ? undefined : text;
  } catch {
    return undefined;
  }
}

/**
 * Keeps each token as it is, where JSON.stringify would round long numbers and drop repeated keys.
 * @type {(text: string) => string | undefined}
 */
function asIndentedJSON(text) {
  try {
    if (typeof JSON.parse(text) !== "object") return undefined;
  } catch {
    return undefined;
  }
  let depth = 0;
  let indented = "";
  const newLine = () => `\n${"  ".repeat(depth)}`;
  for (const [token] of text.matchAll(jsonTokens)) {
    if (token === "{" || token === "[") {
      if (++depth > deepestIndent) return undefined;
      indented += token + newLine();
    } else if (token === "}" || token === "]") {
      depth--;
      indented += newLine() + token;
    } else {
      indented += token === "," ? token + newLine() : token === ":" ? ": " : token;
    }
    if (indented.length > text.length + mostIndentation) return undefined;
  }
  return indented;
}

/** @type {(bytes: Uint8Array) => string} */
function asHex(bytes) {
  const perLine = 16;
  const lines = [];
  for (let offset = 0; offset < bytes.length; offset += perLine) {
    const line = [...bytes.subarray(offset, offset + perLine)];
    const digits = line.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const letters = String.fromCharCode(...line).replace(/[^ -~]/g, ".");
    lines.push(`${offset.toString(16).padStart(6, "0")}  ${digits.padEnd(3 * perLine)} ${letters}`);
  }
  return lines.join("\n");
}
