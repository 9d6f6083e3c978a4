// The page's line to the server: requests that outlast a bad connection, and memory that may be blocked.

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// Waits longer after each failure, by a random share so that a crowd does not return all at once.
export const backOff = (failures) => pause(Math.min(250 * 2 ** failures, 4000) * (0.5 + Math.random() / 2));

// Browsers that block cookies block storage too. The survey then does without.
export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}

export function remember(key, value) {
  try {
    if (value === null) localStorage.removeItem(key);
    else localStorage.setItem(key, JSON.stringify(value));
  } catch {
    // See recall.
  }
}

// Resolves only with a verdict of the survey's own. All else is tried again: a proxy's error page, and a server that
// does not know the study, as when it was started on the wrong file. `report` is given the name of the text to show.
export async function post(url, body, token, report) {
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  for (let failures = 0; ; failures++) {
    const abort = new AbortController();
    const timer = setTimeout(() => abort.abort(), 15000);
    let trouble = "offline";
    try {
      const response = await fetch(url, { method: "POST", headers, body: JSON.stringify(body), signal: abort.signal });
      if (response.status === 404) trouble = "not_found";
      const reply = await response.json();
      if (response.ok || (response.status < 500 && reply.error && reply.error !== "not_found")) {
        report(null);
        return reply;
      }
    } catch {
      // Tried again below.
    } finally {
      clearTimeout(timer);
    }
    report(trouble);
    await backOff(failures);
  }
}

// Answers that the server has yet to confirm. They are sent in order, and survive a reload.
export class Outbox {
  constructor(key, send, onReply) {
    Object.assign(this, { key, send, onReply, entries: recall(key) ?? [], isSending: false });
  }

  // Whether something waits to be sent about this question: by this route, or by any.
  holds(question, route) {
    return this.entries.some((entry) => entry.body.question === question.id && (!route || entry.route === route));
  }

  add(route, body) {
    this.entries.push({ route, body });
    remember(this.key, this.entries);
    this.flush();
  }

  async flush() {
    if (this.isSending) return;
    this.isSending = true;
    while (this.entries.length) {
      const reply = await this.send(this.entries[0]);
      this.entries.shift();
      remember(this.key, this.entries.length ? this.entries : null);
      this.onReply(reply);
    }
    this.isSending = false;
  }
}
