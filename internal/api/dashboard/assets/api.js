// The token goes in a header and never in a cookie, which other sites' pages could make the browser send.

const tokenKey = 'tailrace-token';
const patience = 15_000;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => sessionStorage.getItem(tokenKey) !== null;

export const setToken = token => sessionStorage.setItem(tokenKey, token);

// Paths are relative, so that a proxy may serve the page under a prefix.
async function request(path, options) {
  const headers = {'Content-Type': 'application/json'};
  if (hasToken()) headers.Authorization = `Bearer ${sessionStorage.getItem(tokenKey)}`;
  const response = await fetch(`api/v1/${path}`, {headers, ...options});
  if (response.ok) return response.json();
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error ?? `status ${response.status}`);
}

export const get = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`, {signal: AbortSignal.timeout(patience)});

export const post = (path, body) => request(path, {method: 'POST', body: JSON.stringify(body)});
