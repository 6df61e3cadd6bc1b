// Messages on their way. They go one by one, and each keeps one Idempotency-Key through retries
// and reloads, so none is lost, overtaken or applied twice.

import { redraw } from "./state.js";
import { inTab, randomId } from "./storage.js";

const PATIENCE_SECONDS = 60;
const PAUSES_SECONDS = [1, 2];

const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

export class Outbox {
  // Why the first unsent message is stuck: `refused` with a `text`, `unconfirmed`, or `too_fast`.
  problem = null;
  busySince = null;
  #isClosed = false;

  constructor(session, threadId, onSent) {
    Object.assign(this, { session, threadId, onSent });
    this.entries = inTab.list(this.#storageKey);
  }

  get #storageKey() {
    return this.session.key(`outbox-${this.threadId}`);
  }

  get next() {
    return this.entries.find((entry) => !entry.isSent);
  }

  add(message) {
    this.#save([...this.entries, { ...message, idempotencyKey: randomId() }]);
    if (this.problem?.kind !== "refused") this.flush();
  }

  remove(entries) {
    if (entries.includes(this.next)) this.problem = null;
    this.#save(this.entries.filter((entry) => !entries.includes(entry)));
  }

  // What is unsent stays in the tab, for when this chat is opened again.
  close() {
    this.#isClosed = true;
  }

  async flush() {
    if (this.busySince) return;
    this.problem = null;
    while (this.next && !this.problem && !this.#isStopped) {
      this.busySince = Date.now();
      redraw();
      const entry = this.next;
      entry.isSent = await this.#deliver(entry);
      this.#save(this.entries);
      if (entry.isSent) await this.onSent();
    }
    this.busySince = null;
    redraw();
  }

  get #isStopped() {
    return this.#isClosed || this.session.isExpired;
  }

  async #deliver({ content, idempotencyKey }) {
    const pauses = [...PAUSES_SECONDS];
    while (!this.#isStopped) {
      try {
        await this.session.call("chat", {
          body: { thread_id: this.threadId, message: content },
          headers: { "Idempotency-Key": idempotencyKey },
          seconds: PATIENCE_SECONDS,
        });
        return true;
      } catch (error) {
        if (this.#isStopped) break;
        const isInconclusive = error.status === 0 || error.status === 408 || error.status >= 500;
        // Without a fault, Retry-After means that the first attempt still runs, or a rate limit.
        const seconds = isInconclusive ? pauses.shift() : error.retryAfter;
        if (!seconds) {
          this.problem = isInconclusive ? { kind: "unconfirmed" } : { kind: "refused", text: error.message };
          break;
        }
        this.problem = error.status === 429 ? { kind: "too_fast" } : null;
        redraw();
        await pause(seconds);
        this.problem = null;
      }
    }
    return false;
  }

  #save(entries) {
    this.entries = entries;
    if (!this.#isClosed) inTab.setList(this.#storageKey, entries);
  }
}
