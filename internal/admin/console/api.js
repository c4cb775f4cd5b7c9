// Credentials stay in this variable: never in storage, a cookie or the address.
let authorization = "";

/** @type {(user: string, password: string) => void} */
export function useCredentials(user, password) {
  // A header holds bytes, and the server expects UTF-8.
  const bytes = new TextEncoder().encode(`digest ${user}:${password}`);
  authorization = user ? String.fromCharCode(...bytes) : "";
}

/** The server's own verdict on a question, unlike a failure to get one. */
export class Refusal extends Error {
  /**
   * @param {string} message
   * @param {number} status
   */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @type {(name: string, query: Record<string, string>, signal: AbortSignal) => Promise<any>} */
export async function ask(name, query, signal) {
  const headers = authorization ? { Authorization: authorization } : undefined;
  let response, result;
  try {
    response = await fetch(`api/${name}?${new URLSearchParams(query)}`, { headers, signal });
    result = await response.json(); // A proxy's own error page fails here.
  } catch (cause) {
    throw new Error("the server does not answer", { cause });
  }
  if (response.ok) return result;
  const mayPass = response.status >= 500 || response.status === 429;
  throw mayPass ? new Error(result.error) : new Refusal(result.error, response.status);
}
