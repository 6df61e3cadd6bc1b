// All that the chat uses of lit-html, which never reads a value as markup.

export { html, nothing, render, svg } from "../lit-html/lit-html.js";
export { keyed } from "../lit-html/directives/keyed.js";
export { repeat } from "../lit-html/directives/repeat.js";
