// For the demo and reviewers: the graph, the trace and the evaluation.

import { timeline } from "../timeline.js";
import { ofThread } from "./conversation.js";
import { diagram } from "./diagram.js";
import { html, nothing } from "./lit.js";
import { redraw } from "./state.js";

let graph = null;
let traced = {}; // The `spans` and their `timeline`, and the `conversation` and `history` that they go with.
let evaluation = {};

// The trace is read again whenever the history has been.
async function follow(conversation) {
  const { history, id, session } = conversation;
  if (traced.conversation !== conversation) traced = { conversation, spans: [], timeline: timeline([]) };
  if (traced.history === history) return;
  traced.history = history;
  try {
    graph ??= await session.call("chat/graph");
    const spans = history?.messages.length ? await session.call(ofThread(id, "trace")) : [];
    if (traced.conversation !== conversation || traced.history !== history) return;
    const hasGrown = spans.length > traced.spans.length;
    Object.assign(traced, { spans, timeline: timeline(spans) });
    redraw();
    if (hasGrown) document.querySelector("#trace")?.scrollTo(0, Number.MAX_SAFE_INTEGER);
  } catch (error) {
    // The chat itself says when the server is away.
    if (error.status === undefined) throw error;
  }
}

async function evaluate(session) {
  if (evaluation.isRunning) return;
  evaluation = { isRunning: true };
  redraw();
  evaluation = await session
    .call("eval/run", { seconds: 600 })
    .catch(({ message }) => ({ problem: message }));
  redraw();
}

function resultsView() {
  const { isRunning, problem, passed, total, results } = evaluation;
  const row = ({ name, passed, failures }) =>
    html`<li>
      <span class=${passed ? "pass" : "fail"}>${passed ? "Pass" : "Fail"}</span>
      ${[name, ...failures].join(". ")}
    </li>`;
  return html`<p role="status" class=${problem ? "error" : ""}>
      ${isRunning ? "Running…" : results ? `${passed} of ${total} scenarios passed` : problem}
    </p>
    ${
      results
        ? html`<ul id="results" tabindex="0" aria-label="Scenarios">
            ${results.toSorted((one, other) => one.passed - other.passed).map(row)}
          </ul>`
        : nothing
    }`;
}

export function inspectorView(conversation) {
  follow(conversation);
  return html`<aside aria-label="For developers" tabindex="0">
    <section class="panel fields">
      <h2>Graph</h2>
      ${graph ? diagram(graph, traced.spans, conversation.history?.status === "running") : nothing}
    </section>
    <section class="panel fields">
      <h2>Trace</h2>
      <div id="trace" tabindex="0" role="group" aria-label="Steps">${traced.timeline}</div>
    </section>
    <section class="panel fields">
      <h2>Evaluation</h2>
      <p class="muted">Runs the scenarios on a fresh graph and shop.</p>
      <button type="button" @click=${() => evaluate(conversation.session)}>Run evaluation</button>
      ${resultsView()}
    </section>
  </aside>`;
}
