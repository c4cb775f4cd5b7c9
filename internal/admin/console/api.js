// Credentials stay in this variable: never in storage, a cookie or the address.
let authorization = "";

/** @type {(user: string, password: string) => void} */
export function useCredentials(user, password) {
  // A header holds bytes, and the server expects UTF-8.
  const bytes = new TextEncoder().encode(`digest ${user}:${password}`);
  authorization = user ? String.fromCharCode(...bytes) : "";
}

/** @type {(name: string, query?: Record<string, string>) => Promise<any>} */
export async function ask(name, query = {}) {
  const headers = authorization ? { Authorization: authorization } : undefined;
  const response = await fetch(`api/${name}?${new URLSearchParams(query)}`, { headers });
  const result = await response.json();
  if (!response.ok) throw new Error(result.error);
  return result;
}
