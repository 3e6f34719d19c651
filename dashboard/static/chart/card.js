// One question and its answer, through loading, failure and refresh.

import { go } from "../address.js";
import { ApiError, query } from "../api.js";
import { planFor } from "../model/plan.js";
import { addressOf, writeQuestion } from "../model/question.js";
import { button, fill, h, messageOf, notice } from "../ui/dom.js";
import { clock, sentence } from "../ui/format.js";
import { actorEvents, actorList } from "./actors.js";
import { funnelBars } from "./funnel.js";
import { pathsFlow } from "./paths.js";
import { retentionChart } from "./retention.js";
import { shapeOf } from "./shape.js";
import { resultTable } from "./table.js";
import { timeline } from "./timeline.js";
import { bars, figures } from "./totals.js";
import { verdict } from "./verdict.js";

/**
 * Equal for questions that differ only in how their answer is drawn.
 * @param {Question} question
 */
function gist(question) {
  return String(writeQuestion({ ...question, show: "", hidden: [] }));
}

/**
 * @param {Shape | null} shape
 * @returns {Kind}
 */
function kindOf(shape) {
  if (!shape) return "table";
  if (shape.times) return "timeline";
  return shape.hasKeys ? "bars" : "figures";
}

/**
 * @param {Drawing} drawing
 * @param {Result} result
 * @param {Plan} plan
 * @param {OnSpot} onSpot
 */
function drawn(drawing, result, { bucket }, onSpot) {
  switch (drawing.kind) {
    case "funnel":
      return funnelBars(result, drawing, onSpot) ?? nothing();
    case "retention":
      return retentionChart(result, drawing, bucket, onSpot);
    case "paths":
      return pathsFlow(result, drawing, onSpot);
    case "actors":
      return actorList(result, drawing);
    case "actor":
      return actorEvents(result, drawing);
  }
}

function nothing(why = "No events match. Try a longer range, or fewer filters.") {
  return h("p", { class: "empty" }, why);
}

export class Card {
  /** @type {Question | null} */
  question = null;
  sql = "";
  /** What its board adds to the notes. */
  note = "";
  /** @type {{ plan: Plan, result: Result, at: string } | null} */
  answer = null;
  /** @type {Kind} What the answer is drawn as, unless a table is asked for. */
  kind = "timeline";
  /** @type {AbortController | null} */
  #pending = null;
  #title = h("h2");
  #subtitle = h("p", { class: "subtitle muted" });
  #notices = h("div", { class: "notices" });
  #body = h("div", { class: "body" });
  #footer = h("footer", { class: "muted" });
  #onChange;
  #onUpdate;
  #maxBars;

  /**
   * @param {HTMLElement} tools
   * @param {number} maxBars
   * @param {(changes: Partial<Question>) => void} onChange
   * @param {() => void} onUpdate Called when a public field may have changed.
   */
  constructor(tools, maxBars, onChange, onUpdate) {
    this.#maxBars = maxBars;
    this.#onChange = onChange;
    this.#onUpdate = onUpdate;
    const header = h("header", {}, h("div", {}, this.#title, this.#subtitle), tools);
    this.element = h(
      "section",
      { class: "card panel" },
      header,
      this.#notices,
      this.#body,
      this.#footer,
    );
  }

  /** @param {Question} question */
  asks(question) {
    return this.question !== null && gist(this.question) === gist(question);
  }

  /** @param {Question} question */
  async show(question) {
    const isSame = this.asks(question);
    this.question = question;
    if (isSame) {
      this.#draw();
      return this.#onUpdate();
    }
    this.answer = null;
    // A guess, so that a board doesn't rearrange itself as its answers come.
    if (question.bucket === "none" && !question.sql && !question.kind)
      this.kind = question.split ? "bars" : "figures";
    this.#onUpdate();
    // The old chart stays, dimmed, so that quick answers don't flicker.
    this.element.setAttribute("aria-busy", "true");
    if (!this.#body.hasChildNodes()) fill(this.#body, h("p", { class: "empty" }, "Loading…"));
    await this.#load(question);
  }

  async refresh() {
    if (this.#pending) this.#markStale("The next answer is slow to come.");
    else if (this.question) await this.#load(this.question);
  }

  close() {
    this.#pending?.abort();
  }

  /** @param {Question} question */
  async #load(question) {
    this.#pending?.abort();
    this.#pending = new AbortController();
    const { signal } = this.#pending;
    /** @type {Plan | undefined} */
    let plan;
    try {
      plan = await planFor(question);
      signal.throwIfAborted();
      this.sql = plan.sql;
      this.#onUpdate();
      if (!this.#title.textContent) this.#head(plan);
      const result = await query(plan.sql, signal);
      signal.throwIfAborted();
      const old = this.answer;
      this.answer = { plan, result, at: clock() };
      this.#head(plan);
      this.#annotate(result, plan.notes);
      // Drawing the same again would lose the reader's place in it.
      const gistOf = (/** @type {typeof old} */ it) =>
        JSON.stringify([it?.plan.bucket, it?.result.columns, it?.result.rows, it?.result.accuracy]);
      if (gistOf(old) !== gistOf(this.answer)) this.#draw();
    } catch (error) {
      if (signal.aborted) return;
      this.sql = plan?.sql ?? "";
      this.#fail(question, plan, error);
    }
    this.#pending = null;
    this.element.removeAttribute("aria-busy");
    this.#onUpdate();
  }

  /** @param {Pick<Plan, "title" | "subtitle">} plan */
  #head({ title, subtitle }) {
    fill(this.#title, title);
    fill(this.#subtitle, subtitle);
    this.element.setAttribute("aria-label", title);
  }

  /**
   * @param {Result} result
   * @param {string[]} notes
   */
  #annotate(result, notes) {
    this.element.classList.remove("stale");
    const warnings = [...result.warnings, ...notes, ...(this.note ? [this.note] : [])]
      .map((it) => sentence(it.replace(/^the answer is partial: /, "")))
      .join(" ");
    const insist =
      this.question?.partial && button("Require all shards", () => this.#onChange({ partial: "" }));
    fill(this.#notices, !result.complete && notice("warning", "Partial.", warnings, " ", insist));
    fill(
      this.#footer,
      h("p", { class: "verdict" }, verdict(result)),
      result.complete && warnings && h("p", {}, warnings),
    );
  }

  #draw() {
    if (!this.answer || !this.question) return;
    const { plan, result } = this.answer;
    if (result.rows.length === 0) return fill(this.#body, nothing(plan.empty));
    const shape = plan.drawing ? null : shapeOf(result);
    this.kind = plan.drawing ? "drawing" : kindOf(shape);
    /** @type {OnSpot} A refresh that changes no number draws nothing, yet may have moved the range. */
    const onSpot =
      plan.behind && ((spot) => go(...addressOf(this.answer?.plan.behind?.(spot) ?? {})));
    if (plan.drawing && this.question.show !== "table") {
      fill(this.#body, drawn(plan.drawing, result, plan, onSpot));
    } else if (!shape || this.question.show === "table") {
      fill(this.#body, resultTable(result, plan));
    } else if (shape.times) {
      fill(this.#body, timeline(shape, shape.times, plan, this.question, this.#onChange, onSpot));
    } else {
      fill(this.#body, shape.hasKeys ? bars(shape, this.#maxBars, onSpot) : figures(shape, onSpot));
    }
  }

  /**
   * @param {Question} question
   * @param {Plan | undefined} plan
   * @param {unknown} error
   */
  #fail(question, plan, error) {
    const code = error instanceof ApiError ? error.code : "invalid_argument";
    const settle =
      code === "unavailable" &&
      !question.partial &&
      !question.sql &&
      button("Show what the other shards have", () => this.#onChange({ partial: "yes" }));
    if (this.answer) return this.#markStale(messageOf(error), settle);
    const retry = code !== "invalid_argument" && button("Try again", () => this.refresh());
    this.#head(plan ?? { title: question.title || "No chart", subtitle: question.table });
    fill(this.#notices, notice("error", "No answer.", messageOf(error), " ", retry, " ", settle));
    fill(this.#body);
    fill(this.#footer);
  }

  /**
   * @param {string} cause
   * @param {HTMLElement | false} [remedy]
   */
  #markStale(cause, remedy) {
    if (!this.answer) return;
    this.element.classList.add("stale");
    const lead = `Stale: this is the ${this.answer.result.complete ? "" : "partial "}answer from ${this.answer.at}.`;
    fill(this.#notices, notice("warning", lead, cause, " ", remedy));
  }
}
