-- The rows of "Differences from PostgreSQL" in docs/sql.md, in PostgreSQL's own terms.

CREATE FUNCTION refuse() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RAISE data_exception;
END $$;

-- Numbers: every digit of a value. A cast to numeric would keep only 15.
CREATE FUNCTION exact(n bigint) RETURNS numeric RETURN n;
CREATE FUNCTION exact(x float8) RETURNS numeric STRICT LANGUAGE plpgsql AS $$
DECLARE
    bits bigint := ('x' || encode(float8send(x), 'hex'))::bit(64)::bigint;
    biased int := (bits >> 52) & 2047;
    twos int := greatest(biased, 1) - 1075;
    digits numeric := sign(x)::numeric * ((bits & (1::bigint << 52) - 1) + ((biased > 0)::int::bigint << 52));
BEGIN
    RETURN CASE
        WHEN biased = 2047 THEN x::numeric
        WHEN twos >= 0 THEN digits * trunc(2::numeric ^ twos)
        ELSE digits * trunc(5::numeric ^ -twos) * ('0.' || repeat('0', -twos - 1) || '1')::numeric
    END;
END $$;

-- Numbers: a result that is too small for a float is 0.
CREATE FUNCTION times(a float8, b float8) RETURNS float8 LANGUAGE plpgsql AS $$
BEGIN
    RETURN a * b;
EXCEPTION WHEN numeric_value_out_of_range THEN
    IF abs(a) < 1 THEN RETURN 0; ELSE RAISE; END IF;
END $$;

CREATE FUNCTION read_float(written text) RETURNS float8 LANGUAGE plpgsql AS $$
BEGIN
    RETURN written::float8;
EXCEPTION WHEN numeric_value_out_of_range THEN
    IF abs(written::numeric) < 1 THEN RETURN 0; ELSE RAISE; END IF;
END $$;

CREATE FUNCTION raised(a float8, b float8) RETURNS float8 LANGUAGE plpgsql AS $$
BEGIN
    RETURN a ^ b;
EXCEPTION WHEN numeric_value_out_of_range THEN
    IF (abs(a) < 1) = (b > 0) THEN RETURN 0; ELSE RAISE; END IF;
END $$;

CREATE FUNCTION exponential(x float8) RETURNS float8 LANGUAGE plpgsql AS $$
BEGIN
    RETURN exp(x);
EXCEPTION WHEN numeric_value_out_of_range THEN
    IF x < 0 THEN RETURN 0; ELSE RAISE; END IF;
END $$;

CREATE FUNCTION as_real(x float8) RETURNS float8 LANGUAGE plpgsql AS $$
BEGIN
    RETURN x::real;
EXCEPTION WHEN numeric_value_out_of_range THEN
    IF abs(x) < 1 THEN RETURN 0; ELSE RAISE; END IF;
END $$;

-- Numbers: a count of characters in 32 bits. No text is longer than this.
CREATE FUNCTION narrow(n bigint) RETURNS int STRICT LANGUAGE plpgsql AS $$
BEGIN
    RETURN least(greatest(n, -1000000000), 1000000000);
END $$;

-- Division
CREATE FUNCTION divided(a float8, b float8) RETURNS float8 LANGUAGE plpgsql AS $$
BEGIN
    RETURN a / NULLIF(b, 0);
EXCEPTION WHEN numeric_value_out_of_range THEN
    IF abs(b) > 1 THEN RETURN 0; ELSE RAISE; END IF;
END $$;

-- Text
CREATE FUNCTION unicode_lower(t text) RETURNS text RETURN lower(t COLLATE "und-x-icu");
CREATE FUNCTION unicode_upper(t text) RETURNS text RETURN upper(t COLLATE "und-x-icu");

-- Errors: PostgreSQL refuses a pattern that ends in its escape only if matching gets that far.
CREATE FUNCTION whole_pattern(pattern text, escape text, subject text) RETURNS text STRICT
RETURN CASE
    WHEN (length(pattern) - length(rtrim(pattern, escape))) % 2 = 0 OR refuse() THEN pattern
END;

-- Dates: where midnight repeats, PostgreSQL takes the second one.
CREATE FUNCTION instant(t timestamptz) RETURNS timestamptz RETURN t;
CREATE FUNCTION instant(d date) RETURNS timestamptz LANGUAGE plpgsql AS $$
DECLARE
    earlier timestamptz := d::timestamptz - INTERVAL '1 hour';
BEGIN
    RETURN CASE WHEN earlier::date = d THEN earlier ELSE d::timestamptz END;
END $$;

-- Years
CREATE FUNCTION in_years(d date) RETURNS date STRICT LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN d BETWEEN '0001-01-01' AND '9999-12-31' OR refuse() THEN d END;
END $$;

CREATE FUNCTION in_years(t timestamptz) RETURNS timestamptz STRICT LANGUAGE plpgsql AS $$
BEGIN
    PERFORM in_years((t AT TIME ZONE 'UTC')::date);
    RETURN t;
END $$;

CREATE FUNCTION days_later(d date, days numeric) RETURNS date STRICT LANGUAGE plpgsql AS $$
BEGIN
    RETURN in_years(d + days::int);
END $$;

CREATE FUNCTION stepped(t timestamptz, step interval, n float8) RETURNS timestamptz STRICT LANGUAGE plpgsql AS $$
BEGIN
    RETURN in_years(t + step * n);
END $$;

CREATE FUNCTION before_10000(t timestamptz) RETURNS timestamptz STRICT LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN extract(year FROM t) < 10000 OR refuse() THEN t END;
END $$;

CREATE FUNCTION through_zero(year numeric) RETURNS bigint RETURN year + (year < 0)::int;

-- Casts: to text.
-- PostgreSQL passes over the fewest digits if they lie just halfway between two large floats.
CREATE FUNCTION shown(x float8) RETURNS numeric STRICT LANGUAGE plpgsql AS $$
DECLARE
    fewer numeric;
BEGIN
    IF abs(x) BETWEEN 1e16 AND 1e40 THEN
        FOR places IN -40 .. 0 LOOP
            fewer := round(exact(x), places);
            IF fewer::float8 = x THEN RETURN fewer; END IF;
        END LOOP;
    END IF;
    RETURN x::text::numeric;
END $$;

CREATE FUNCTION spelled(x float8) RETURNS text RETURN shown(x)::text;

CREATE FUNCTION spelled(d date) RETURNS text
RETURN to_char(through_zero(extract(year FROM d)), 'FM90000') || to_char(d::timestamp, '-MM-DD');

CREATE FUNCTION spelled(t timestamptz) RETURNS text STRICT LANGUAGE plpgsql AS $$
DECLARE
    minutes int := ceil(extract(timezone FROM t) / 60);
    wall timestamp := t AT TIME ZONE 'UTC' + make_interval(mins => minutes);
BEGIN
    RETURN spelled(wall::date) || regexp_replace(to_char(wall, '"T"HH24:MI:SS.US'), '\.0{6}$|000$', '')
        || CASE WHEN minutes < 0 THEN '-' ELSE '+' END
        || to_char(make_interval(mins => abs(minutes)), 'HH24:MI');
END $$;

-- Casts: from text, only ISO 8601.
CREATE FUNCTION iso(written text) RETURNS text STRICT LANGUAGE plpgsql AS $$
DECLARE
    clock text := '([01]\d|2[0-3]):\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d(:?\d\d)?)?';
BEGIN
    RETURN CASE
        WHEN trim(written) ~* ('^(\d{8}|\d{4}-\d\d-\d\d)([T ]' || clock || ')?$') OR refuse() THEN written
    END;
END $$;

-- More forms: time_bucket.
CREATE FUNCTION days_bucket(d date, days int) RETURNS date
RETURN d - ((d - DATE '2000-01-03') % days + days) % days;

CREATE FUNCTION months_bucket(d date, months int) RETURNS date
RETURN date_trunc('month', d::timestamp) - make_interval(months => (extract(month FROM d)::int - 1) % months);

CREATE FUNCTION short_bucket(t timestamptz, seconds int) RETURNS timestamptz
RETURN t - make_interval(secs => extract(epoch FROM t::time) % seconds);

-- An expression's type, and its value in each row: text, NULL, or false where it fails.
CREATE FUNCTION answer(expression text, row_count int) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    type text;
    shown text;
    cells json[];
    cell json;
BEGIN
    BEGIN
        EXECUTE format('SELECT pg_typeof((SELECT %s FROM t LIMIT 0))::text', expression) INTO type;
    EXCEPTION WHEN OTHERS THEN
        RETURN json_build_array(NULL, array_fill(false, ARRAY[row_count]));
    END;
    shown := format(CASE type
        WHEN 'date' THEN 'to_json(((%s) - DATE ''1970-01-01'')::text)'
        WHEN 'timestamp with time zone' THEN 'to_json(((%s) - TIMESTAMPTZ ''epoch'')::text)'
        ELSE 'to_json((%s)::text)'
    END, expression);
    BEGIN
        EXECUTE format('SELECT array_agg(%s ORDER BY id) FROM t', shown) INTO cells;
    EXCEPTION WHEN data_exception OR feature_not_supported THEN
        FOR id IN 0 .. row_count - 1 LOOP
            BEGIN
                EXECUTE format('SELECT %s FROM t WHERE id = %s', shown, id) INTO cell;
            EXCEPTION WHEN data_exception OR feature_not_supported THEN
                cell := 'false';
            END;
            cells := array_append(cells, cell);
        END LOOP;
    END;
    RETURN json_build_array(type, cells);
END $$;
