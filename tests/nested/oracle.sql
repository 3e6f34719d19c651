-- Where DuckDB's own functions mean something else. An interval is a BIGINT of microseconds here,
-- since DuckDB's difference of two timestamps counts calendar days.
SET default_null_order = 'nulls_last_on_asc_first_on_desc';

CREATE MACRO plus_micros(t, micros) AS make_timestamptz(epoch_us(t) + micros);

-- Of a time that the clock repeats, the cast takes the later, as PostgreSQL does. `+` does not.
CREATE MACRO plus_days(t, days) AS (t::TIMESTAMP + to_days(days))::TIMESTAMPTZ;

-- An hour that the clock repeats is two buckets.
CREATE MACRO floor_micros(t, width) AS plus_micros(t, -(epoch_us(t::TIMESTAMP) % width));

-- `shift` is the number of days by which a week starts before Monday.
CREATE MACRO first_day(unit, t, shift) AS date_trunc(unit, t::DATE + shift)::DATE - shift;

CREATE MACRO day_number(d) AS d - DATE '1970-01-01';

CREATE MACRO clock_text(micros) AS
    printf('%02d:%02d:%02d', micros // 3600000000, micros // 60000000 % 60, micros // 1000000 % 60)
    || rtrim(rtrim(printf('.%06d', micros % 1000000), '0'), '.');

CREATE MACRO interval_text(micros) AS CASE WHEN micros IS NOT NULL THEN concat_ws(' ',
    CASE micros // 86400000000
        WHEN 0 THEN NULL WHEN 1 THEN '1 day' ELSE (micros // 86400000000) || ' days' END,
    CASE WHEN micros = 0 OR micros % 86400000000 <> 0
        THEN if(micros < 0, '-', '') || clock_text(abs(micros) % 86400000000) END) END;
