use quadrat_core::DataType;

use super::*;

fn notes(text: &str) -> Vec<String> {
    let (settings, (_file, source)) = (settings(), saved(text));
    let input = SurveyedFile::new(&source, &settings, &|_| {}).unwrap();
    notes_of(&input)
}

fn notes_of(input: &SurveyedFile<'_>) -> Vec<String> {
    input.notes(&input.types).iter().map(|note| note.spelled(flag)).collect()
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
        ("id;v\n1;1.234\n2;12\n", "--decimal-mark comma"),
        ("I D,v\n1,a\n", "column `I D` is read as `id`"),
    ] {
        assert!(matches!(&notes(text)[..], [only] if only.contains(remark)), "{:?}", notes(text));
    }
    for plain in ["id,v\n1,1.234\n", "id;v\n1;1.25\n", "id,v\n1,soon\n", "id,I D\n1,2\n"] {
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
fn spaces_that_could_be_read_two_ways_get_a_note() {
    let doubts = |text| notes(text).into_iter().filter(|it| it.contains("single spaces")).count();
    assert_eq!(doubts("id  qty price\n1   3 10\n2   4 20\n3   5\n"), 1);
    assert_eq!(doubts("id  full name\n1   Ann Lee\n2   Bo Ek\n"), 1);
    assert_eq!(doubts("id  name\n1   Ann Lee\n2   Bo Ek\n"), 0);
    assert_eq!(doubts("id qty\n 1   3\n 2  40\n"), 0);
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
