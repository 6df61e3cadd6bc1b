// A thread's trace as a timeline.

import { duration, element } from "./common.js";

const MOST_SPANS = 40;

function waitName({ waits_for, status }) {
  const until = waits_for?.until && `until ${new Date(waits_for.until).toLocaleString()}`;
  return ["wait", waits_for?.event && `for ${waits_for.event}`, until, `(${status})`].filter(Boolean).join(" ");
}

export function timeline(trace) {
  const spans = trace.slice(-MOST_SPANS);
  if (!spans.length) return element("p", { className: "muted" }, "Each step's timing shows here.");
  // A wait of hours would flatten every node, so lengths are logarithmic.
  const length = (span) => Math.log1p(span.seconds * 1000);
  const longest = Math.max(...spans.map(length), 1);
  const rows = spans.map((span) => {
    const bar = element("span", { className: "bar" });
    bar.style.width = `${Math.max((100 * length(span)) / longest, 3)}%`;
    const name = span.kind === "wait" ? waitName(span) : span.node;
    return element(
      "li",
      { className: `${span.kind} ${span.status} ${span.node === "intake" ? "turn" : ""}` },
      element("span", { className: "name" }, span.status === "failed" ? `${name} (failed)` : name),
      element("span", { className: "track" }, bar),
      element("span", { className: "time" }, duration(span.seconds)),
    );
  });
  return element("ol", { className: "timeline" }, ...rows);
}
