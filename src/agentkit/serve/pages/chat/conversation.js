// One chat. The server's history is the truth, and the outbox adds what that does not show yet.

import { Outbox } from "./outbox.js";
import { redraw } from "./state.js";
import { randomId } from "./storage.js";

const NOT_BEGUN = { status: "done", messages: [], choices: [], approval: null, takeover: null };
const POLL_SECONDS = { running: 1, waiting: 2, idle: 15, hidden: 20 };

export const isWaiting = ({ status, takeover }) => status !== "done" || Boolean(takeover);
export const ofThread = (id, route) => `threads/${encodeURIComponent(id)}/${route}`;
// A proxy's 404 has no detail, and says nothing of the thread.
export const isUnknown = (error) => error.status === 404 && Boolean(error.body.detail);

// A key stays the same wherever others are put in, and before and after the server has tidied the
// text. So no bubble is drawn, or read aloud, twice.
function withKeys(messages) {
  const counts = new Map();
  return messages.map((message) => {
    const words = `${message.role}:${message.content.replace(/[^\p{L}\p{N}]/gu, "")}`;
    counts.set(words, (counts.get(words) ?? 0) + 1);
    return { ...message, key: `${words}:${counts.get(words)}` };
  });
}

export class Conversation {
  history = null; // As the server last gave it.
  problem = ""; // Why that may be out of date.
  #loads = 0;
  #isLoading = false;
  #loadedAt = 0;
  #isClosed = false;

  // Without an id it is a new one.
  constructor(session, id) {
    this.session = session;
    this.#open(id ?? randomId());
    if (id) this.load().then(() => this.outbox.flush());
    else this.history = NOT_BEGUN;
  }

  #open(id) {
    this.id = this.session.openId = id;
    this.outbox = new Outbox(this.session, id, () => this.load());
  }

  close() {
    this.#isClosed = true;
    this.outbox.close();
  }

  get messages() {
    const said = this.history?.messages ?? [];
    const isKnown = ({ key }) => said.some((message) => message.key === key);
    return [...said, ...this.outbox.entries.filter((entry) => !isKnown(entry))];
  }

  get isWaiting() {
    return Boolean(this.outbox.next) || isWaiting(this.history ?? NOT_BEGUN);
  }

  say(content) {
    this.outbox.add(withKeys([...this.messages, { role: "customer", content }]).at(-1));
    this.session.remember(this.id, { at: Date.now(), isWaiting: true });
    redraw();
  }

  poll({ isDue = false } = {}) {
    const isEmpty = this.history === NOT_BEGUN && !this.outbox.entries.length && !this.problem;
    if (this.#isLoading || isEmpty) return;
    if (isDue || Date.now() - this.#loadedAt >= POLL_SECONDS[this.#pace] * 1000) this.load();
  }

  get #pace() {
    if (document.hidden) return "hidden";
    if (this.history?.status === "running") return "running";
    return this.isWaiting || this.problem ? "waiting" : "idle";
  }

  async load() {
    if (this.#isClosed || this.session.isExpired) return;
    const load = ++this.#loads;
    const sent = this.outbox.entries.filter((entry) => entry.isSent);
    this.#isLoading = true;
    const [history, error] = await this.session.call(ofThread(this.id, "history")).then(
      (history) => [history],
      (error) => [null, error],
    );
    if (load !== this.#loads || this.#isClosed) return;
    const wasAway = Boolean(this.problem);
    this.#isLoading = false;
    this.#loadedAt = Date.now();
    this.problem = "";
    if (history) this.#take(history, sent);
    else if (isUnknown(error)) this.#takeUnknown(sent);
    else this.problem = "The connection is lost, so newer messages may be missing. Trying again…";
    if (wasAway && !this.problem && this.outbox.problem?.kind === "unconfirmed") this.outbox.flush();
    redraw();
  }

  #take(history, sent) {
    this.history = { ...NOT_BEGUN, ...history, messages: withKeys(history.messages) };
    this.outbox.remove(sent);
    this.session.remember(this.id, { isWaiting: this.isWaiting });
  }

  // Its first message is on its way; or it was pruned, or is somebody else's.
  #takeUnknown(sent) {
    if (sent.length) this.problem = "The reply cannot be shown. Allow cookies for this site.";
    this.history = NOT_BEGUN;
    if (this.outbox.entries.length) return;
    this.session.forget(this.id);
    this.#open(randomId());
  }
}
