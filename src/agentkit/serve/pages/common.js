// What both pages need: the API, and elements whose text is never read as HTML.

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

// The status is 0 when no whole reply came. `retryAfter` is in seconds, and 0 if the server gave none.
export class ApiError extends Error {
  constructor(message, status, body = {}, retryAfter = 0) {
    super(message);
    Object.assign(this, { status, body, retryAfter });
  }
}

export async function send(path, read, { body, token, headers = {}, ...options } = {}) {
  options.headers = { ...headers };
  if (token) options.headers.Authorization = `Bearer ${token}`;
  if (body !== undefined) {
    options.method = "POST";
    options.body = JSON.stringify(body);
    options.headers["Content-Type"] = "application/json";
  }
  const lost = ({ name }) => {
    const what = name === "TimeoutError" ? "is taking too long" : "cannot be reached";
    throw new ApiError(`The server ${what}. Try again.`, 0);
  };
  const response = await fetch(path, options).catch(lost);
  if (response.ok) return read(response).catch(lost);
  if (response.type === "opaqueredirect") throw new ApiError("Sign in first.", 401);
  const reply = (await response.json().catch(() => null)) ?? {};
  const message = typeof reply.detail === "string" ? reply.detail : `The server answered ${response.status}.`;
  throw new ApiError(message, response.status, reply, Number(response.headers.get("Retry-After")) || 0);
}

export function duration(seconds) {
  if (seconds < 1) return `${Math.max(Math.round(seconds * 1000), 1)} ms`;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

export function humanized(name) {
  const words = String(name).replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}
