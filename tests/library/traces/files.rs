use super::*;

const BODY: &str = "2024-03-01 09:00,5\n2024-03-01 09:01,7\n2024-03-01 09:02,9\n";

fn clean() -> String {
    format!("time,count\n{BODY}")
}

fn expected() -> Rows {
    minute_bins(&[(0, 5.0), (1, 7.0), (2, 9.0)])
}

#[test]
fn any_separator_and_line_end_reads_alike() {
    for separator in [",", ";", "\t", " | ", ", "] {
        for end in ["\n", "\r\n", "\r"] {
            let text = clean().replace(',', separator).replace('\n', end);
            assert_eq!(rows(&text), expected());
            assert_eq!(rows(text.trim_end()), expected());
        }
    }
}

#[test]
fn a_byte_order_mark_gives_the_encoding() {
    let text = format!("\u{feff}{}", clean());
    let little: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big: Vec<_> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
    for bytes in [text.into_bytes(), little, big] {
        let trace = read_bytes(bytes, &Layout::default()).unwrap();
        assert_eq!(trace.rows, expected());
    }
}

#[test]
fn titles_are_skipped_and_counted() {
    for title in [
        "Requests over time",
        "Exported,2024-03-05",
        "March 5, 2024",
        "Rows,3",
        "sep=,",
    ] {
        let text = format!("{title}\n\n{}", clean());
        assert_eq!(rows(&text), expected());
        assert_reading(&text, "skipped 1 title row, 1 blank row.");
    }
    let text = format!("sep=;\n{}", clean().replace(',', ";"));
    assert_eq!(rows(&text), expected());
}

#[test]
fn a_title_shaped_like_a_row_is_still_a_title() {
    let text = "Exported,2024-03-05\nid,time\na,2024-03-01 09:00:00\nb,2024-03-01 09:00:02\n";
    assert_eq!(rows(text), arrivals(&[0, 2_000]));
}

#[test]
fn blank_rows_totals_and_repeated_headers_are_reported() {
    let text = clean().replace("7\n", "7\n,\n\ntime,count\n") + "Total,21\n";
    assert_eq!(rows(&text), expected());
    let skipped = "skipped 2 blank rows, 1 repeated header, 1 totals row.";
    assert_reading(&text, skipped);
}

#[test]
fn a_total_with_no_label_is_refused() {
    assert_refused(&(clean() + ",21\n"), &["line 5", "not a time"]);
}

#[test]
fn a_spoilt_first_row_is_not_taken_for_a_title() {
    for row in ["2024-13-45 09:00,3", "soon,3", ",3", "n/a,n/a", "oops"] {
        let text = format!("time,count\n{row}\n{BODY}");
        assert_refused(&text, &["line 2", "not a time"]);
    }
}

#[test]
fn a_spoilt_first_arrival_is_not_taken_for_the_header() {
    let text = "created_at,path\nsoon,/a\n09:00:00,/b\n09:01:07,/c\n";
    assert_refused(text, &["line 2"]);
}

#[test]
fn a_count_is_not_taken_for_a_fraction_of_a_second() {
    let text = "Requests over time\n09:00:00,5\n09:01:00,7\n";
    assert_refused(text, &["count = \"2\""]);
    let text = "time\n09:00:00,500\n09:00:01,750\n";
    assert_eq!(rows(text), arrivals(&[0, 1_250]));
}

#[test]
fn lines_are_numbered_as_an_editor_shows_them() {
    let text = "time,note\n\n09:00:00,\"two\nlines\"\n09:00:01,a\n\n\nsoon,b";
    for end in ["\n", "\r\n", "\r"] {
        assert_refused(&text.replace('\n', end), &["\"soon\" (line 8)"]);
    }
}

#[test]
fn an_open_quote_cannot_swallow_rows() {
    let text = "time,note\n09:00:00,a\n09:00:01,\"b\n09:00:05,c\n";
    assert_refused(text, &["line 3", "quote"]);
}

#[test]
fn a_file_with_no_header_keeps_its_first_row() {
    assert_eq!(trace_with(BODY, "count = '2'").rows, expected());
    assert_refused(BODY, &["count = \"2\""]);
    assert_eq!(rows("0\n1.5\n4\n"), arrivals(&[0, 1_500, 4_000]));
}

#[test]
fn a_cloudwatch_export_is_headed_by_its_label() {
    let head = "Id,m1\nStatusCode,Complete\nMessages,\nFull label,ELB Requests\nLabel,RequestCount";
    let text = format!("{head}\n{}", BODY.replace('-', "/"));
    assert_refused(&text, &["count = \"RequestCount\""]);
    let trace = trace_with(&text, "count = 'RequestCount'");
    assert_eq!(trace.rows, expected());
}

#[test]
fn a_grafana_export_may_name_series_by_number() {
    let text = "\"Time\",\"200\",\"500\"\n1709283600000,5,0\n1709283660000,7,1\n1709283720000,9,0";
    assert_eq!(trace_with(text, "count = '200'").rows, expected());
}

#[test]
fn a_psql_table_reads_as_it_is_printed() {
    let body = BODY.replace(',', ":00+00 | ");
    let text = format!("   minute   | count\n------------+------\n{body}(3 rows)\n");
    assert_eq!(rows(&text), expected());
}

#[test]
fn a_file_with_no_rows_is_refused() {
    assert_refused("", &["no rows"]);
    assert_refused("time,count\n", &["no rows"]);
    let folder = tempfile::tempdir().unwrap();
    let result = read(folder.path(), &Layout::default());
    assert!(matches!(result, Err(TraceError::NotAFile)));
}
