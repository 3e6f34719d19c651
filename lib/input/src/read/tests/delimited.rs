use quadrat_core::DataType;

use super::*;
use crate::{Quotes, Separator};

fn notes(text: &str) -> Vec<String> {
    let (settings, (_file, source)) = (settings(), saved(text));
    let input = SurveyedFile::new(&source, &settings, &|_| {}).unwrap();
    notes_of(&input)
}

fn notes_of(input: &SurveyedFile<'_>) -> Vec<String> {
    input
        .notes(&input.types)
        .into_iter()
        .chain(input.types.notes())
        .map(|note| note.spelled(flag))
        .collect()
}

#[test]
fn a_value_that_spells_the_actor_is_no_header() {
    let batch = &read("name,kind\nAnn,id\nBo,badge\n").unwrap()[0];
    assert_eq!(texts(batch, 0), [Some("Ann"), Some("Bo")]);
}

#[test]
fn quotes_keep_what_is_in_them() {
    let batches = read("id,v\n1,\" a \"\n2,\"b\r\n\n\"\"c\"\n3,\"\"\n4,5\" disk\n").unwrap();
    assert_eq!(texts(&batches[0], 1), [Some(" a "), Some("b\r\n\n\"c"), None, Some("5\" disk")]);
    assert_eq!(
        texts(&read("id\nAnn Lee\nBo, Jr\n".replace(',', ";")).unwrap()[0], 0),
        [Some("Ann Lee"), Some("Bo; Jr")]
    );
}

#[test]
fn a_separator_is_found_at_any_offset() {
    for width in 1..20 {
        // U+00AC ends in a comma's byte with the high bit set, and `-` is one more than a comma.
        let id = "x".repeat(width);
        let batch = &read(format!("id,a,b,c\n{id},-¬,, z\n")).unwrap()[0];
        let row = [0, 1, 2, 3].map(|column| texts(batch, column)[0]);
        assert_eq!(row, [Some(&*id), Some("-¬"), None, Some("z")]);
    }
}

#[test]
fn a_declared_separator_is_the_one() {
    let text = "sep=;\nid;a,b,id\n1;2,3,4\n";
    assert_eq!(texts(&read(text).unwrap()[0], 1), [Some("2,3,4")]);
    assert_eq!(notes(text), [""; 0]);
}

#[test]
fn a_column_that_may_surprise_has_a_note() {
    for (text, remark) in [
        ("id,v\n1,01/02/2024\n", "--time-format '%d/%m/%Y' or --time-format '%m/%d/%Y'"),
        ("id,v\n1,2024-06-01\n2,soon\n", "is read as text: line 3, column `v`: `soon`"),
        ("id,v\n1,2024-06-01T12:00:00.123456789\n", "--type v=timestamp"),
        ("id,v\n1,soon\n2,2024-06-01\n", "line 2, column `v`: `soon`"),
        (
            "id,v\n1,12/15/25 9:00\n",
            "`12/15/25 9:00` has a year of two digits; for 1969 to 2068, give --time-format '%m/%d/%y %H:%M'",
        ),
        ("id,v\n1,2024-06-01 12:00 EST\n", "--time-format"),
        ("id,v\n1,$9.99\n", "`$9.99` has a unit beside its number; --type v=float"),
        ("id,v\n1,1'234.50\n", "`1'234.50` is not a number in a spelling"),
        ("id;v\n1;1,5\n2;2.5\n", "line 3, column `v`: `2.5`"),
        ("id,v\n1,5\n2,007\n", "`007` would lose its leading zero"),
        ("id,v\n1,5\n2,?\n", "`?` is not a number; if it stands for no value, give --null"),
        ("id,v\n1,1.1\n2,1.10\n", "`1.1` and `1.10` are read as one number; --type v=text"),
        ("id,v\n1,1000\n2,1E3\n", "`1000` and `1E3`"),
        (
            &format!("id,v\n{}1,1.10\n", "1,1.2\n".repeat(300_000)),
            "`1.2` and `1.10` differ in the zeros",
        ),
        ("id\nab\nNA\n", "line 3, column `id`: `NA` is read as no actor"),
        (
            "id\nab\n#N/A\n",
            "`#N/A` is read as an actor's name; if it stands for no actor, give --null",
        ),
        ("I D,v\n1,a\n", "column `I D` is read as `id`"),
    ] {
        assert!(matches!(&notes(text)[..], [only] if only.contains(remark)), "{:?}", notes(text));
    }
    for plain in [
        "id,v\n1,1.5\n2,2.50\n",
        "id,v\n1,10.0.0.1\n",
        "id;v;w\n1;1.234;1.5\n",
        "id,v\n1,1.234\n",
        "id;v\n1;1.25\n",
        "id,v\n1,soon\n",
        "id,I D\n1,2\n",
    ] {
        assert_eq!(notes(plain), [""; 0]);
    }
}

#[test]
fn skimming_misses_no_row_that_matters() {
    let rows = |count| format!("1,2,{}\r\n", "x".repeat(60)).repeat(count);
    // Were these lines taken for rows, they would make `v` text.
    let quoted = format!("1,2,\"{}\"\n", "1,word,x\n".repeat(40_000));
    let survey = |late: &str| {
        let text = format!("id,v,w\n{}{late}{}", rows(15_000), rows(9000));
        let (settings, (_file, source)) = (settings(), saved(text));
        SurveyedFile::new(&source, &settings, &|_| {})
            .map(|it| (it.types.of("v"), notes_of(&it).concat()))
    };
    for (late, data_type, remark) in [
        ("1,2.5,x\n", DataType::Float, ""),
        ("1,word,x\n", DataType::Text, "line 15002, column `v`"),
        ("id,v,w\n", DataType::Integer, "line 15002 repeats"),
        (&quoted, DataType::Integer, ""),
    ] {
        let (found, notes) = survey(late).unwrap();
        assert!(found == Some(data_type) && notes.contains(remark), "{found:?}: {notes}");
    }
    let message = survey(&(quoted + &rows(20_000) + "1,2\n")).unwrap_err().to_string();
    assert!(message.contains("line 75003: the header names 3"), "{message}");
}

#[test]
fn spaces_that_could_be_read_two_ways_are_refused() {
    for (text, separator, columns) in [
        ("id  qty price\n1   3 10\n2   4 20\n", Separator::Spaces, 3),
        ("id  full name\n1   Ann Lee\n2   Bo Ek\n", Separator::Gaps, 2),
    ] {
        let message = worded(read(text).unwrap_err());
        assert!(
            message.contains("--separator space,") && message.contains("two-spaces"),
            "{message}"
        );
        let options = Options { separator: Some(separator), ..settings() };
        assert_eq!(batches(&saved(text).1, &options).unwrap()[0].num_columns(), columns);
    }
    let lacking = worded(read("id  qty price\n1   3 10\n2   4 20\n3   5\n").unwrap_err());
    assert!(lacking.contains("two-spaces"), "{lacking}");
    let closed = read("id  qty price\n1   3 10\n2   4 20\n3   6 30\n4 500 40\n");
    assert_eq!(closed.unwrap()[0].num_columns(), 3);
    for plain in ["id  name\n1   Ann Lee\n2   Bo Ek\n", "id qty\n 1   3\n 2  40\n"] {
        assert_eq!(read(plain).unwrap()[0].num_columns(), 2);
    }
}

#[test]
fn other_ways_of_quoting_are_refused_until_they_are_named() {
    use Quotes::{Backslash, Doubled, None};
    for (text, quotes, name, values) in [
        ("id\tv\n1\t\"red\n2\tsocks\n3\t55\"\n", None, "none", &["\"red", "socks", "55\""][..]),
        ("id,v\n1,\"red\n2,55\"\n", None, "none", &["\"red", "55\""]),
        ("id,v\n1,\"red\n2,55\"\n", Doubled, "doubled", &["red\n2,55"]),
        ("id|v|w\n1|\"red|a\n2|b|55\"\n", None, "none", &["\"red", "b"]),
        ("id\tv\n1\t\"red\" hat\n", None, "none", &["\"red\" hat"]),
        ("id\tv\n1\t\"red\n", None, "none", &["\"red"]),
        ("id,v\n1,\"say \\\"hi\\\", then go\"\n", Backslash, "backslash", &["say \"hi\", then go"]),
        ("id,v\n1,a\\,b\n2,\"c:\\\\\"\n3,d\\e\n", Backslash, "backslash", &["a,b", "c:\\", "d\\e"]),
    ] {
        let message = worded(read(text).unwrap_err());
        assert!(message.contains(&format!("--quotes {name}")), "{message}");
        let options = Options { quotes: Some(quotes), ..settings() };
        let batch = &batches(&saved(text).1, &options).unwrap()[0];
        assert_eq!(Vec::from_iter(texts(batch, 1).into_iter().flatten()), values);
    }
    let letter = "id,v\nann,\"Hello\nThanks, Bo\"\n";
    assert_eq!(texts(&read(letter).unwrap()[0], 1), [Some("Hello\nThanks, Bo")]);
}

#[test]
fn only_some_words_without_quotes_are_no_actor() {
    let text = "id\nab\n\\N\nNA\nNaN\nNULL\nnull\n\"NA\"\nna\nNull\n";
    let expected = [Some("ab"), None, None, None, None, None, Some("NA"), Some("na"), Some("Null")];
    assert_eq!(texts(&read(text).unwrap()[0], 0), expected);
    assert_eq!(texts(&read("id\n1\n\"NA\"\n").unwrap()[0], 0), [Some("1"), Some("NA")]);
    let types = vec![quadrat_core::Column { name: "id".into(), data_type: DataType::Text }];
    let kept = batches(&saved(text).1, &Options { types, ..settings() }).unwrap();
    assert_eq!(kept[0].column(0).null_count(), 0);
    assert_eq!(texts(&read("#Fields: id v\nab 1\n- 2\n").unwrap()[0], 0), [Some("ab"), None]);
}

#[test]
fn a_separator_is_no_part_of_the_actors_name() {
    assert_eq!(read("i,d\nann,7\n").unwrap()[0].num_columns(), 2);
}

#[test]
fn a_row_that_only_resembles_short_names_is_data() {
    for text in ["a,b\nA,B\nA+,B-\nb,a\na,b\n", "0,1\n1,0\n0,1\n2,2\n"] {
        assert_eq!(read(text).unwrap()[0].num_rows(), 3, "{text}");
    }
}
