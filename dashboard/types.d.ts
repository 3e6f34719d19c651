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

type Filter = { column: string; test: string; values: string[] };

/** All that decides a chart. Empty text means the default. */
type Question = {
  table: string;
  measure: string;
  of: string;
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

type Board = { name: string; refresh: string; charts: Question[] };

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
};

type Cell = { value: Value; accuracy: Accuracy };

type Series = {
  id: string;
  label: string;
  /** The CSS class that gives its colour. */
  colour: string;
  /** One for each time, or just one. */
  cells: (Cell | undefined)[];
  earlier: (Cell | undefined)[];
};

/** A result, arranged for drawing. */
type Shape = { times: string[] | null; series: Series[]; earlierLabel: string; hasKeys: boolean };

type Kind = "timeline" | "bars" | "figures" | "table";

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
