// The shapes that the scripts share. Only the type checker reads this file.

/** Dates, timestamps, NaN, infinities and integers beyond 2^53 are strings. */
type Value = string | number | boolean | null;

type Accuracy =
  | null
  | { kind: "estimate"; low: Value; high: Value }
  | { kind: "lower_bound" | "upper_bound" | "unknown" };

type Column = { name: string; type: string };

type Result = {
  columns: Column[];
  rows: Value[][];
  accuracy: Accuracy[][];
  complete: boolean;
  warnings: string[];
  stats: { elapsed_ms: number; sample: number };
};

type TableSummary = {
  name: string;
  rows: number;
  version: number;
  actor: string;
  time: string | null;
  first_time: string | null;
  last_time: string | null;
  stored_bytes: number;
  expire_after: string | null;
  columns: Column[];
};

type Definition = { name: string; expression: string };

/** A table's first and last event apart from strays, and how many strays lie on each side. */
type UsualTimes = {
  first_time: string | null;
  last_time: string | null;
  rows_before: number;
  rows_after: number;
};

type Table = TableSummary & {
  usual: UsualTimes;
  definitions: Definition[];
  /** What can be filtered and split by: columns other than the time, and named row expressions. */
  fields: Column[];
  /** The named expressions that are measures. */
  measures: string[];
  /** Those of them that need a time bucket. */
  windows: string[];
};

type ColumnStatistics = Column & {
  rows: number;
  nulls: number;
  distinct: Value;
  distinct_accuracy: Accuracy;
  min: Value;
  min_accuracy: Accuracy;
  max: Value;
  max_accuracy: Accuracy;
  size_bytes: number;
  most_unlisted_rows: number;
  top_values: { value: Value; value_accuracy: Accuracy; rows: Value; rows_accuracy: Accuracy }[];
  histogram: { last: Value; rows: Value; rows_accuracy: Accuracy; density: number }[];
};

/** With a `scope`, it picks actors by any of their events, and not the events themselves. */
type Filter = { column: string; scope: string; test: string; values: string[] };

/** `only` keeps some of the events for this measure alone. */
type Measure = { measure: string; of: string; only: Filter[] };

/** All that decides a chart. Empty text means the default. */
type Question = {
  /** The view that asks it. Empty for Explore. */
  kind: string;
  table: string;
  measure: string;
  of: string;
  only: Filter[];
  /** The measures after the first. */
  also: Measure[];
  combine: string;
  rolling: string;
  /** A funnel's steps, or the events that start a cohort and that count as coming back. */
  steps: Filter[][];
  window: string;
  /** The value of `of` that paths start or end at, or the actor of a timeline. */
  value: string;
  direction: string;
  depth: string;
  split: string;
  range: string;
  from: string;
  to: string;
  bucket: string;
  zone: string;
  compare: string;
  mode: string;
  partial: string;
  show: string;
  title: string;
  sql: string;
  filters: Filter[];
  /** The series that the legend has switched off. */
  hidden: string[];
};

/** Its range and its filter, if it has them, apply to every chart. */
type Board = Pick<Question, "range" | "from" | "to" | "filters"> & {
  name: string;
  refresh: string;
  charts: Question[];
};

/** A board's place in the store, and the version that it was read at. */
type Origin = { id: string; version: number };

/** A range of wall-clock times, with data up to `covered`. `since` and `before` are its bounds in SQL. */
type Span = {
  start: number;
  end: number;
  covered: number;
  since: string;
  before: string;
  label: string;
};

/** A question, made ready to ask. */
type Plan = {
  sql: string;
  title: string;
  subtitle: string;
  bucket: string;
  span: Span | null;
  /** What a reader should know besides the warnings of the result. */
  notes: string[];
  /** What to say if the result has no rows. */
  empty?: string;
  /** What follows each value on the axis. */
  unit?: string;
  /** How its result is drawn, unless its columns decide that. */
  drawing?: Drawing;
  /** The question that lists the actors behind a part of the chart. */
  behind?(spot: Spot): Partial<Question>;
};

type Drawing =
  | { kind: "funnel"; steps: string[]; isSplit: boolean }
  | { kind: "retention"; periodsOver(cohort: string): number }
  | { kind: "paths"; anchor: string; isBefore: boolean }
  | { kind: "actors"; table: string; zone: string }
  | { kind: "actor"; time: string | null; actor: string };

/** A part of a chart. */
type Spot = {
  /** The start of its bucket or its cohort. */
  time?: string;
  /** Its value of the split. `besides` has the named values, if it stands for all the others. */
  group?: { value: Value; besides?: Value[] };
  /** Which measure, step or period, from 0. */
  place: number;
  outcome?: "lost" | "open";
};

type Cell = { value: Value; accuracy: Accuracy };

type Series = {
  id: string;
  label: string;
  /** Its values of the keys, and which of the measures it is. */
  keys: Value[];
  measure: number;
  /** The CSS class that gives its colour. */
  colour: string;
  /** One for each time, or just one. */
  cells: (Cell | undefined)[];
  earlier: (Cell | undefined)[];
};

/** A result, arranged for drawing. */
type Shape = { times: string[] | null; series: Series[]; earlierLabel: string; hasKeys: boolean };

type Kind = "timeline" | "bars" | "figures" | "table" | "drawing";

/** A part of the page. `show` gets each address within it, and a signal that a newer one came. */
type View = {
  element: HTMLElement;
  show(params: URLSearchParams, signal: AbortSignal): Promise<void>;
  close?(): void;
};

type ShardServer = {
  name: string | null;
  address: string;
  /** Null for a server that has never answered. */
  shard: number | null;
  shards: number | null;
  ready: boolean;
  in_use: boolean;
  rows: number;
  index_bytes: number;
  lag_files: number;
  problem: string | null;
};

type Status = {
  ready: boolean;
  problem: string | null;
  shards: number;
  skew: number | null;
  shard_servers: ShardServer[];
};

type SlowQueries = {
  threshold_ms: number;
  queries: {
    time: string;
    sql: string;
    elapsed_ms: number;
    rows_scanned: Value;
    error: string | null;
  }[];
};

type Options = [value: string, label: string][];

/** Opens the actors behind a part of a chart. Absent where they can't be known, as for SQL written by hand. */
type OnSpot = ((spot: Spot) => void) | undefined;
