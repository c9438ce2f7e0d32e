// The console's calls. Addresses are relative, so it works under a proxy's path prefix.

import { language, t } from "../shared/language.js";

const TIMEOUT_MS = 15_000;
/** An audit reads a whole pool. */
export const LONG_TIMEOUT_MS = 600_000;

export const session = { key: "", mayChange: false };

/** A refusal, or no answer (status 0). */
export class Problem extends Error {
  /**
   * @param {number} status
   * @param {string} title
   * @param {string} [detail]
   */
  constructor(status, title, detail) {
    super(title);
    this.status = status;
    this.detail = detail;
  }
}

/**
 * A template tag for the API's paths, which escapes each id.
 * @param {TemplateStringsArray} parts
 * @param {string[]} ids
 */
export function path(parts, ...ids) {
  // A browser resolves these even when they are escaped, and would call another route.
  if (ids.some((id) => id === "." || id === "..")) {
    throw new Error(t("A browser can't address the ids . and ..", "浏览器无法访问 ID 为 . 或 .. 的对象"));
  }
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

/**
 * @param {Record<string, string | number | undefined>} values
 * @returns {string} `?name=value`, without the empty ones.
 */
export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value !== undefined && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * Parses JSON so that writing it again gives the same digits, where a double would round them.
 * @param {string} text
 */
export function parseExactly(text) {
  return JSON.parse(text, (_, value, /** @type {{source?: string} | undefined} */ context) =>
    typeof value === "number" &&
    context?.source &&
    context.source.length > 15 &&
    context.source !== String(value)
      ? JSON.rawJSON(context.source)
      : value,
  );
}

/**
 * @param {string} method
 * @param {string} address
 * @param {unknown} [body]
 * @returns {Promise<string>} The reply's text.
 */
export async function send(method, address, body, timeoutMs = TIMEOUT_MS) {
  const [response, text] = await fetch(address, {
    method,
    body: body === undefined ? undefined : JSON.stringify(body),
    cache: "no-store",
    signal: AbortSignal.timeout(timeoutMs),
    headers: {
      Authorization: `Bearer ${session.key}`,
      "Accept-Language": language,
      Prefer: "no-envelope",
      // It ends up on the events, where it shows that an operator made the change.
      "X-Request-Id": `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`,
    },
  })
    .then(async (response) => /** @type {const} */ ([response, await response.text()]))
    .catch(() => {
      const unknown = t(
        "The change may or may not have been made. It is safe to repeat.",
        "无法确定修改是否已生效，可以放心重试。",
      );
      throw new Problem(
        0,
        t("grabd is not answering", "grabd 没有响应"),
        method === "GET" ? undefined : unknown,
      );
    });
  if (response.ok) return text;
  if (response.status === 401) dispatchEvent(new Event("unauthorized"));
  const ours = response.headers.get("Content-Type") === "application/problem+json";
  const { title, detail } = ours ? JSON.parse(text) : { title: `HTTP ${response.status}`, detail: undefined };
  throw new Problem(response.status, title, detail);
}

/**
 * @template T
 * @param {string} address
 * @returns {Promise<T>}
 */
export async function get(address) {
  return /** @type {T} */ (parseExactly(await send("GET", address)));
}

/** @param {string} address */
export function exists(address) {
  return send("GET", address).then(
    () => true,
    (error) => {
      if (error instanceof Problem && error.status === 404) return false;
      throw error;
    },
  );
}
