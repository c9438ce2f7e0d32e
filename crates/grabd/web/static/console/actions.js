// What an operator can do to pools, orders, claims and workers. Each asks first.

import { fill, h } from "../shared/dom.js";
import { t } from "../shared/language.js";
import { exists, LONG_TIMEOUT_MS, path, send } from "./api.js";
import { ask, checkbox, count, field, input } from "./form.js";
import { href } from "./ui.js";

/** @import { Claim, Finding, Order, Pool, Worker } from "../../api.js" */

const reason = () =>
  field(
    t("Reason", "原因"),
    input("reason"),
    t("Optional. It is kept in the timeline.", "选填，会记入时间线。"),
  );
const moment = (/** @type {string} */ name) => input(name, { type: "datetime-local" });

export function createPool() {
  ask({
    title: t("New pool", "新建订单池"),
    text: t(
      "A city, a campus or a sale. Settings and workers' caps apply within it.",
      "一个城市、一所校园或一场秒杀。设置和接单上限都以订单池为单位。",
    ),
    fields: field(t("Pool id", "订单池 ID"), input("id", { required: true })),
    verb: t("Create", "创建"),
    done: t("Pool created", "订单池已创建"),
    async submit(values) {
      const id = values.required("id");
      const address = path`v1/pools/${id}`;
      // PUT would give an existing pool the default settings.
      if (await exists(address))
        throw new Error(t("There is already a pool with this id.", "已有同名的订单池。"));
      await send("PUT", address);
      location.hash = href("pools", id);
    },
  });
}

/** @param {Pool} pool */
export function togglePause({ id, paused }) {
  ask({
    title: paused ? t(`Resume ${id}?`, `恢复 ${id}？`) : t(`Pause ${id}?`, `暂停 ${id}？`),
    text: paused
      ? t("Workers can grab its orders again.", "接单人可以继续抢单。")
      : t(
          "Every grab is refused until you resume. Orders still expire, and holds still lapse.",
          "恢复之前，所有抢单都会被拒绝。订单过期和保留超时照常计时。",
        ),
    verb: paused ? t("Resume", "恢复") : t("Pause", "暂停"),
    done: paused ? t("Pool resumed", "已恢复") : t("Pool paused", "已暂停"),
    submit: () => send("PATCH", path`v1/pools/${id}`, { paused: !paused }),
  });
}

/** @param {string} pool */
export function audit(pool) {
  const result = h("div", { class: "alert stack", role: "status" });
  ask({
    title: t(`Audit ${pool}`, `对账：${pool}`),
    text: t(
      "Checks the ledger against its own events and against the gate. Grabs go on meanwhile.",
      "核对账本与其事件、闸门是否一致。对账期间抢单照常进行。",
    ),
    fields: [checkbox("repair", t("Repair the gate if it differs", "闸门不一致时自动修复")), result],
    verb: t("Run audit", "开始对账"),
    async submit(values) {
      fill(result);
      const reply = await send(
        "POST",
        path`v1/pools/${pool}/audit`,
        { repair: values.has("repair") },
        LONG_TIMEOUT_MS,
      );
      /** @type {{problems: Finding[], repaired: boolean}} */
      const { problems, repaired } = JSON.parse(reply);
      fill(
        result,
        repaired &&
          h(
            "p",
            { class: "notice info" },
            t("The gate was rebuilt from the ledger.", "已根据账本重建闸门。"),
          ),
        problems.length
          ? h(
              "ul",
              { class: "notice bad findings" },
              problems.map((problem) =>
                h(
                  "li",
                  {},
                  h("code", {}, [problem.kind, problem.order, problem.worker].filter(Boolean).join(" · ")),
                  " ",
                  problem.detail,
                ),
              ),
            )
          : h("p", { class: "notice good" }, t("No problems found.", "未发现问题。")),
      );
    },
  });
}

/** @param {string} pool */
export function publish(pool) {
  const json = (/** @type {string} */ name, /** @type {string} */ placeholder) =>
    h("textarea", { name, rows: 3, placeholder, spellcheck: "false" });
  const commas = t("Separated by commas", "用逗号分隔");
  ask({
    title: t("Publish an order", "发布订单"),
    fields: [
      h(
        "div",
        { class: "pair" },
        field(t("Order id", "订单 ID"), input("id", { required: true })),
        field(t("Slots", "名额"), count("slots", 1)),
      ),
      field(
        "data",
        json("data", '{"title": "Parcel to the library", "fee": 5}'),
        t("JSON that every worker sees.", "JSON，所有接单人可见。"),
      ),
      field(
        "private",
        json("private", '{"pickup_code": "4821"}'),
        t("JSON that only a confirmed holder sees.", "JSON，仅抢到的人可见。"),
      ),
      h(
        "details",
        {},
        h("summary", {}, t("When, where and for whom", "时间、地点与接单范围")),
        h(
          "div",
          { class: "pair" },
          field(t("Opens", "开抢时间"), moment("opens_at")),
          field(t("Expires", "过期时间"), moment("expires_at")),
          field(t("Latitude", "纬度"), input("lat", { type: "number", step: "any" })),
          field(t("Longitude", "经度"), input("lng", { type: "number", step: "any" })),
          field(t("Tags needed", "所需标签"), input("tags", { placeholder: commas })),
          field(t("Only these workers", "仅限这些接单人"), input("workers", { placeholder: commas })),
        ),
      ),
    ],
    verb: t("Publish", "发布"),
    done: t("Order published", "订单已发布"),
    async submit(values) {
      const [id, lat, lng] = /** @type {const} */ ([
        values.required("id"),
        values.number("lat"),
        values.number("lng"),
      ]);
      await send("PUT", path`v1/pools/${pool}/orders/${id}`, {
        slots: values.number("slots"),
        data: values.json("data"),
        private: values.json("private"),
        opens_at: values.time("opens_at"),
        expires_at: values.time("expires_at"),
        location: lat === null && lng === null ? null : { lat, lng },
        tags: values.list("tags"),
        workers: values.list("workers"),
      });
      location.hash = href("pools", pool, "orders", id);
    },
  });
}

/** @param {Order} order */
export function cancel({ pool, id }) {
  ask({
    title: t(`Cancel order ${id}?`, `取消订单 ${id}？`),
    text: t(
      "This ends the order and every live claim on it, and can't be undone. Completed claims stay.",
      "订单及其所有进行中的接单都将结束，且无法撤销。已完成的接单不受影响。",
    ),
    fields: reason(),
    verb: t("Cancel order", "取消订单"),
    done: t("Order cancelled", "订单已取消"),
    submit: (values) =>
      send("POST", path`v1/pools/${pool}/orders/${id}/cancel`, { reason: values.text("reason") }),
  });
}

/**
 * @param {string} pool
 * @param {string} order
 * @param {Claim} [holder] The claim to take the place of.
 */
export function assign(pool, order, holder) {
  ask({
    title: t(`Assign order ${order}`, `指派订单 ${order}`),
    text: holder
      ? t(`The claim of ${holder.worker} is revoked in the same step.`, `同时收回 ${holder.worker} 的接单。`)
      : t(
          "The worker gets a free slot without grabbing. Its cap still applies.",
          "无需抢单，直接获得一个空余名额。接单上限仍然有效。",
        ),
    fields: field(t("Worker id", "接单人 ID"), input("worker", { required: true })),
    verb: t("Assign", "指派"),
    done: t("Order assigned", "已指派"),
    submit: (values) =>
      send("POST", path`v1/pools/${pool}/orders/${order}/assign`, {
        worker: values.required("worker"),
        replace: holder?.id,
      }),
  });
}

/** @param {Claim} claim */
export function revoke({ pool, id, order, worker }) {
  ask({
    title: t(`Revoke the claim of ${worker}?`, `收回 ${worker} 的接单？`),
    text: t(
      `Its place in order ${order} goes to the waitlist, or is offered again.`,
      `其在订单 ${order} 中的名额将递补给候补者，或重新开放抢单。`,
    ),
    fields: reason(),
    verb: t("Revoke", "收回"),
    done: t("Claim revoked", "已收回"),
    submit: (values) =>
      send("POST", path`v1/pools/${pool}/claims/${id}/revoke`, { reason: values.text("reason") }),
  });
}

/** @param {Worker} worker */
export function toggleBlock({ pool, id, blocked }) {
  ask({
    title: blocked ? t(`Unblock ${id}?`, `解封 ${id}？`) : t(`Block ${id}?`, `封禁 ${id}？`),
    text: blocked
      ? t("It can grab in this pool again.", "解封后可在此订单池继续抢单。")
      : t(
          "Its grabs in this pool are refused. It keeps the claims that it has.",
          "其在此订单池的抢单都会被拒绝，已有的接单不受影响。",
        ),
    fields:
      !blocked &&
      field(t("Until", "截止时间"), moment("until"), t("Leave it empty for no end.", "留空表示永久封禁。")),
    verb: blocked ? t("Unblock", "解封") : t("Block", "封禁"),
    done: blocked ? t("Worker unblocked", "已解封") : t("Worker blocked", "已封禁"),
    submit: (values) =>
      send("PATCH", path`v1/pools/${pool}/workers/${id}`, {
        blocked: !blocked,
        blocked_until: values.time("until"),
      }),
  });
}

/** @param {Worker} worker */
export function setCap({ pool, id, max_active }) {
  ask({
    title: t(`Cap for ${id}`, `${id} 的接单上限`),
    fields: field(
      t("Claims at once", "同时接单数"),
      count("max_active", max_active),
      t("Leave it empty to use the pool's cap.", "留空则使用订单池的上限。"),
    ),
    verb: t("Save", "保存"),
    done: t("Cap saved", "已保存"),
    submit: (values) =>
      send("PATCH", path`v1/pools/${pool}/workers/${id}`, { max_active: values.number("max_active") }),
  });
}
