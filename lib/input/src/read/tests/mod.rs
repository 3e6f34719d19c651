mod columnar;
mod delimited;

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int64Type};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use flate2::write::GzEncoder;
use parquet::arrow::ArrowWriter;
use quadrat_core::Result;
use tempfile::NamedTempFile;

use super::file::SurveyedFile;
use crate::tests::{flag, worded};
use crate::{InputFile, Options, Rejects};

const CLEAN: &str = "id,name,amount\n1,Zoé,1.5\n2,\"a, \"\"b\"\"\",20\n";

fn settings() -> Options {
    Options { actor: Some("id".into()), ..Options::default() }
}

fn saved(bytes: impl AsRef<[u8]>) -> (NamedTempFile, InputFile) {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes.as_ref()).unwrap();
    let source = InputFile::open(file.path(), &|_| {}).unwrap();
    (file, source)
}

fn batches(source: &InputFile, options: &Options) -> Result<Vec<RecordBatch>> {
    let input = SurveyedFile::new(source, options, &|_| {})?;
    let mut batches = Vec::new();
    input.read(&input.types, &mut Rejects::new(flag), &|_| {}, |batch| {
        batches.push(batch);
        Ok(())
    })?;
    Ok(batches)
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<RecordBatch>> {
    batches(&saved(bytes).1, &settings())
}

fn texts(batch: &RecordBatch, column: usize) -> Vec<Option<&str>> {
    batch.column(column).as_string::<i32>().iter().collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn parquet_of(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn zstd(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    zstd::encode_all(bytes.as_ref(), 1).unwrap()
}

fn arrow_file_of(batch: &RecordBatch, compression: Option<CompressionType>) -> Vec<u8> {
    let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
    let mut writer =
        FileWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow_stream_of(batch: &RecordBatch) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), batch.schema_ref()).unwrap();
    writer.write(&batch.slice(0, 0)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn old_arrow_stream_of(batch: &RecordBatch) -> Vec<u8> {
    let options = IpcWriteOptions::try_new(8, true, arrow_ipc::MetadataVersion::V4).unwrap();
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), batch.schema_ref(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn every_way_of_saving_gives_the_clean_rows() {
    let clean = read(CLEAN).unwrap();
    assert_eq!(clean[0].column(0).as_primitive::<Int64Type>().values(), &[1, 2]);
    assert_eq!(texts(&clean[0], 1), [Some("Zoé"), Some("a, \"b\"")]);
    assert_eq!(clean[0].column(2).as_primitive::<Float64Type>().values(), &[1.5, 20.0]);

    let json = "{\"id\":1,\"name\":\"Zoé\",\"amount\":1.5}\n{\"id\":2,\"name\":\"a, \\\"b\\\"\",\"amount\":20}";
    let (top, bottom) = CLEAN.split_at(17);
    let (header, last) = ("id,name,amount\n", "2,\"a, \"\"b\"\"\",20");
    let as_text = [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace('\n', "\n\n,,\n \n"),
        format!("Sales report,,\n# by id\nid,all\n\n{CLEAN}"),
        format!("{header}1,Zoé,1.5\n{header}{last}"),
        "sep=;\nid;name;amount\n1;Zoé;1,5\n2;\"a, \"\"b\"\"\";20".into(),
        "id\tname\tamount\n1\tZoé\t1.5\n2\ta, \"b\"\t20\n".into(),
        "id|name|amount\n1|Zoé|1.5\n2|a, \"b\"|20\n".into(),
        " id , name , amount \n 1, Zoé , 1.5\n\"2\", \"a, \"\"b\"\"\" , \"20\"\n".into(),
        " id  name  amount\n  1  Zoé      1.5 \n  2  \"a, \"\"b\"\"\" 20\n".into(),
        "id | name | amount\n---+------+-------\n1 | Zoé | 1.5\n2 | a, \"b\" | 20\n".into(),
        "id  name    amount\n--  ----    ------\n1   Zoé     1.5 \n2   a, \"b\"  20\n".into(),
        format!("Export\n{}", CLEAN.replace("id", "I.D.")),
        format!("{header}1,Zoé,1.5\n\u{feff}ID,Name,Amount\n{last}"),
        format!("\u{feff}\u{feff}{CLEAN}"),
        format!("\x1b[1mExport\x1b[0m\x0c\x1a\n{CLEAN}"),
        format!("# columns: id, name, amount\n{CLEAN}"),
        format!("// by id, name, amount\n# name, id, more\n{CLEAN}"),
        format!("Columns: amount, id, name\n{CLEAN}"),
        "# columns: name, id, amount\nid\tname\tamount\n1\tZoé\t1.5\n2\ta, \"b\"\t20\n".into(),
        "#Version: 1.0\n#Fields: id name amount\n1\tZoé\t1.5\n2\ta, \"b\"\t20\n".into(),
        "#Fields: id name amount\n1 Zoé 1.5\n#Date: 1\n#Fields: id name amount\n2 \"a, \"\"b\"\"\" 20\n".into(),
        "#separator \\x09\n#fields\tid\tname\tamount\n#types\ta\tb\tc\n1\tZoé\t1.5\n2\ta, \"b\"\t20\n#close\n".into(),
        format!("#Fields: id name amount\n{CLEAN}"),
        json.into(),
        format!("\u{feff}\u{feff}{}", json.replace('\n', "\n\u{feff}")),
        format!("\u{feff}[{}]", json.replace('\n', "]\u{feff}[")),
        format!("[{}]", json.replace('\n', ",")),
        format!("\u{feff}\r\n[\r\n  {}\r\n]\r\n", json.replace('\n', ",\r\n  ")),
        json.replace('{', "{\n  ").replace(",\"", ",\n  \"").replace('}', "\n}"),
    ];
    let as_bytes = [
        [gzip(top), gzip(bottom)].concat(),
        gzip(json),
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        parquet_of(&clean[0]),
        [zstd(top), zstd(bottom)].concat(),
        [&b"\x50\x2a\x4d\x18\x01\0\0\0x"[..], &zstd(json)].concat(),
        zstd(parquet_of(&clean[0])),
        arrow_file_of(&clean[0], None),
        arrow_file_of(&clean[0], Some(CompressionType::LZ4_FRAME)),
        arrow_file_of(&clean[0], Some(CompressionType::ZSTD)),
        arrow_stream_of(&clean[0]),
        old_arrow_stream_of(&clean[0]),
        zstd(arrow_stream_of(&clean[0])),
    ];
    for bytes in as_text.map(String::into_bytes).into_iter().chain(as_bytes) {
        assert_eq!(read(&bytes).as_ref(), Ok(&clean), "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    let zipped = gzip(CLEAN);
    let clean = &read(CLEAN).unwrap()[0];
    let (parquet, packed) = (parquet_of(clean), zstd(CLEAN));
    let (arrow, stream) = (arrow_file_of(clean, None), arrow_stream_of(clean));
    let wide = format!("id{}\n", ",v".repeat(3000));
    let swallowed = format!("id,v\n1,\"a\n{}", "2,b\n".repeat(600_000));
    for (bytes, cause) in [
        (&b"id,v\n1,\"a\nb\"\n2\n"[..], "line 4: the header names 2 columns"),
        (b"id,v\n1,a,b\n2,a,b\n3,a,b\n", "line 2: the header names 2 columns"),
        (b"id,v,w\n1,a,b,\n", "line 2: the header names 3 columns"),
        (b"id,v\n1,a\n2,\"b\n3,c\n", "line 3, field 2: the quote is not closed"),
        (swallowed.as_bytes(), "line 2, field 2: the quote is not closed within"),
        (b"id,v\n1,\"a\n2,\"b\"\n", "line 2, field 2: text follows the closing quote"),
        (b"id,v\n1,a\nv,id\nb,2\n", "line 3 repeats the header with its columns in another"),
        (b"id,v,V\n", "two columns are named `V`"),
        (b"id;a;b\n1;1,5;1.234\n", "line 2, column `b`: `1.234` may have decimals or thousands"),
        (b"id,v\n1,Zo\xe9\n", "line 2: the bytes are not valid UTF-8"),
        (b"i\0d\0\n\0", "--encoding"),
        (b"\xff\xfei\0d\0\n\0\x00\xd8", "line 2: the bytes are not valid"),
        (&zipped[..zipped.len() - 3], "cut short"),
        (&parquet[..parquet.len() - 3], "cut short"),
        (&packed[..packed.len() - 3], "cut short"),
        (&arrow[..arrow.len() - 3], "cut short"),
        (&stream[..stream.len() - 20], "cut short"),
        (&stream.repeat(2), "more follows the end"),
        (wide.as_bytes(), "limit of 2000 columns"),
        (b"[\n{\"id\":1},\n", "line 3: the array is not closed"),
        (b"[{\"id\":1},\r\n{\"id\":", "line 2, item 2: `{\"id\":` is not closed"),
        (b"[{\"id\":1},7]", "line 1, item 2: `7` is not a JSON object"),
        (b"[{\"id\":\"a},\n{\"id\":\"b\"}]", "line 1: a string is not closed"),
        (b"[{\n\"id\":1,\n\"v\":tru}]", "line 1, item 1: invalid JSON at `}`"),
        (b"// events\n{\"id\":1}\n", "line 1: `// events` is not one JSON object"),
        (b"// events\n[{\"id\":1}]", "line 1, item 1: `// events` is not a JSON object"),
        (b"PK\x03\x04", "workbook"),
        (b"PARE\x20\0\0\0", "encrypted Parquet"),
        (b"FEA1\0\0\0\0", "Feather in its first version"),
        (b"id;v\n1;1.234\n2;12\n", "--decimal-mark comma"),
        (b"id,v,w\n1,2,a\nTotal,2,\n", "line 3 looks like a row of totals"),
        (b"#Fields: id v\n1 2\n#Fields: v id\n2 1\n", "line 3 gives the log other fields"),
    ] {
        let message = worded(read(bytes).unwrap_err());
        assert!(message.contains(cause), "no {cause:?} in {message:?}");
    }
}

#[test]
fn an_encoding_is_named_and_never_guessed() {
    let western = Options { encoding: Some(encoding_rs::WINDOWS_1252), ..settings() };
    let decoded = batches(&saved(b"id\nZo\xe9\n").1, &western).unwrap();
    assert_eq!(texts(&decoded[0], 0), [Some("Zoé")]);
    assert_eq!(texts(&read("id\n\u{fffd}\n").unwrap()[0], 0), [Some("\u{fffd}")]);
    let wide = Vec::from_iter("\u{feff}id\n\u{fffd}\n".encode_utf16().flat_map(u16::to_be_bytes));
    assert_eq!(texts(&batches(&saved(wide).1, &western).unwrap()[0], 0), [Some("\u{fffd}")]);
}

#[test]
fn a_stack_trace_is_one_value_and_a_header_may_start_with_a_hash() {
    let trace = "Traceback\n\tat a.b(c)\n\tat d.e(f)";
    assert_eq!(texts(&read(format!("id\tc\nann\t\"{trace}\"\n")).unwrap()[0], 1), [Some(trace)]);
    assert_eq!(texts(&read("#n,id,v\n1,ID,3\n2,b,4\n").unwrap()[0], 1), [Some("ID"), Some("b")]);
}

#[test]
fn a_file_of_another_kind_is_told_so() {
    // Past their marks, compressed files and most PDFs are as good as random.
    let mut noise = [0; 2000];
    blake3::Hasher::new().finalize_xof().fill(&mut noise);
    for mark in [&b"PK\x03\x04"[..], b"BZh91AY&SY\n", b"%PDF-1.7\n", b"SQLite format 3\0"] {
        let message = worded(read([mark, &noise].concat()).unwrap_err());
        assert!(message.contains("it is not CSV, JSON, Parquet or Arrow"), "{message}");
    }
    assert_eq!(texts(&read("id\n\x1b\x01\n").unwrap()[0], 0), [Some("\x1b\x01")]);
}

#[test]
fn a_file_that_changes_is_not_loaded() {
    let (file, source) = saved("id\n1\n");
    let modified = file.as_file().metadata().unwrap().modified().unwrap();
    // Only the bytes give it away.
    std::fs::write(file.path(), "id\n2\n").unwrap();
    file.as_file().set_modified(modified).unwrap();
    let message = batches(&source, &settings()).unwrap_err().to_string();
    assert!(message.contains("changed while it was read"), "{message}");
}

#[test]
fn an_array_on_one_line_may_be_longer_than_a_line() {
    let item = format!(r#"{{"id":"]}}\"\\{}","v":[ 1, {{"a ": "\" ]"}} ]}}"#, "x".repeat(100_000));
    let batches = read(format!("[{}]", vec![item; 170].join(","))).unwrap();
    assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), 170);
    assert!(texts(&batches[1], 0)[0].unwrap().starts_with("]}\"\\xx"));
    assert_eq!(texts(&batches[1], 1)[0], Some(r#"[ 1, {"a ": "\" ]"} ]"#));
    let indented = read("[{\"id\": \"a\", \"v\": [\n 1,\n {\"a \": \"\\\" ]\"}\n]}]").unwrap();
    assert_eq!(texts(&indented[0], 1)[0], Some(r#"[1,{"a ":"\" ]"}]"#));
    assert_eq!(read(" [ ]\n"), Ok(Vec::new()));
}
