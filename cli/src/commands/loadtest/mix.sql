-- The default query mix, for the demo's table. Each statement is sent equally often.

SELECT COUNT(DISTINCT user_id) FROM events;

SELECT platform, COUNT(DISTINCT user_id) FROM events GROUP BY platform;

SELECT date_trunc('day', ts) AS day, COUNT(DISTINCT user_id),
       time_offset(COUNT(DISTINCT user_id), '1 week')
FROM events WHERE ts >= '2026-01-17' AND ts < '2026-01-31' GROUP BY day;

SELECT platform, COUNT(DISTINCT url) FROM events WHERE amount > 50 GROUP BY platform;

SELECT country, COUNT(*), SUM(amount) FROM events GROUP BY country;
