// A pool's settings, as a form that is built from the node's OpenAPI document.

import { h } from "../../shared/dom.js";
import { t } from "../../shared/language.js";
import { get, path, send, session } from "../api.js";
import { control, resolve } from "../controls.js";
import { form } from "../form.js";
import { live, refresh } from "../live.js";
import { ELSEWHERE, GROUPS } from "../setting-words.js";
import { toast } from "../ui.js";

/** @import { Pool, Schema } from "../../../api.js" */
/** @import { Control } from "../controls.js" */

/**
 * @param {string} title
 * @param {string} text
 * @param {Control[]} controls
 */
function group(title, text, controls) {
  const narrow = controls.flatMap((each) => each.narrow);
  const wide = controls.flatMap((each) => each.wide);
  return (
    controls.length > 0 &&
    h(
      "section",
      { class: "group" },
      h("div", {}, h("h2", {}, title), h("small", {}, text)),
      h("div", { class: "stack" }, narrow.length > 0 && h("div", { class: "pair" }, narrow), wide),
    )
  );
}

/** @param {{pool: Pool & Record<string, unknown>, schemas: Record<string, Schema>}} loaded */
function editor({ pool, schemas }) {
  const { properties = {}, required = [] } = resolve(schemas.PoolSettings, schemas);
  const placed = [...ELSEWHERE, ...GROUPS.flatMap(({ settings }) => Object.keys(settings))];
  const others = Object.keys(properties).filter((name) => !placed.includes(name));
  const more = {
    title: t("More", "更多"),
    text: "",
    settings: Object.fromEntries(others.map((name) => [name, undefined])),
  };

  /** @type {Map<string, Control>} */
  const controls = new Map();
  const sections = [...GROUPS, more].map(({ title, text, settings }) => {
    // While nodes are being upgraded, the page can come from a newer one than the document.
    const known = Object.entries(settings).filter(([name]) => name in properties);
    const made = known.map(([name, words]) => {
      const optional = !required.includes(name);
      const one = control({ name, schema: properties[name], value: pool[name], optional, words });
      controls.set(name, one);
      return one;
    });
    return group(title, text, made);
  });

  const read = () => [...controls].map(([name, one]) => /** @type {const} */ ([name, one.read()]));
  let saved = read();
  const save = session.mayChange && h("button", { class: "primary" }, t("Save settings", "保存设置"));
  const element = form(sections, save, async () => {
    // Only what was edited, so that a change which someone else made meanwhile survives.
    const now = read();
    const edited = now.filter(
      ([, value], index) => JSON.stringify(value) !== JSON.stringify(saved[index][1]),
    );
    await send("PATCH", path`v1/pools/${pool.id}`, Object.fromEntries(edited));
    saved = now;
    toast(t("Settings saved", "设置已保存"));
    refresh();
  });
  element.querySelector("fieldset")?.toggleAttribute("disabled", !session.mayChange);
  return element;
}

/** @param {string} id */
export function settings(id) {
  const address = path`v1/pools/${id}`;
  const load = async () => {
    /** @type {[Pool & Record<string, unknown>, {components: {schemas: Record<string, Schema>}}]} */
    const [pool, { components }] = await Promise.all([get(address), get("openapi.json")]);
    return { pool, schemas: components.schemas };
  };
  return h("section", { class: "card settings" }, live(load, editor, { once: true }));
}
